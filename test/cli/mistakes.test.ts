import { once } from 'node:events'
import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { beforeAll, expect, test } from 'vitest'
import { runCli } from '../support/cli.js'
import { script, startOnTerminal } from './terminal-program.js'
import { workspace } from './workspace.js'

const { cwd, sealwire } = workspace()

beforeAll(async () => {
  mkdirSync(join(cwd, 'folder'))
  await Promise.all([sealwire('keygen a'), sealwire('keygen --alg X25519 b')])
})

test.each([
  ['keygne a', "Did you mean 'keygen'?"],
  ['vault improt .env', "Did you mean 'import'?"],
  ['keygen --algo HS256 c', "Did you mean '--alg'?"],
  ['sign --ttl 5', "Did you mean '--ttl-ms'?"],
  ['sign --key-idd 5', "Did you mean '--key-id'?"],
  ['sign -k a.key', "Did you mean '--key'?"],
  ['keygen a', 'choose another name'],
  ['keygen missing/a', 'Make its folder first'],
  ['inspect folder', 'That is a folder'],
  ['sign', '--key FILE'],
  ['connect --key a.key http://127.0.0.1:1/mcp', '--peer-key FILE'],
  ['sign --key hunter2', 'the path of its file'],
  ['sign --key a.pub', 'Give the .key file'],
  ['verify --key a.pub --decrypt-key b.enc.pub', 'Give the .key file'],
  ['init gateway --tool search,read', 'repeat it'],
  ['gateway --config g.json node server.js --port 3000', "Put '--' before"],
  ['gateway --config g.json -- TOKEN=hunter2 node server.js', "before 'sealwire'"],
  ['vault run node -e hunter2', "Put '--' before"],
  ['vault run node --help', "Put '--' before"],
  ['vault run npm test -- --watch', "Put '--' before"],
  ['vault run -- TOKEN=hunter2 node server.js', "before 'sealwire'"],
  ['vault set NAME hunter2', 'standard input'],
  ['vault invite request.txt', '"$(cat FILE)"'],
  ['vault join invitation.txt', '"$(cat FILE)"'],
])('"%s" says what to do', async (line, advice) => {
  const { code, stdout, stderr } = await sealwire(line, '', { SEALWIRE_VAULT_REPO: undefined })
  expect({ code, stdout, stderr }).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(advice) })
  expect(stderr).not.toContain('hunter2')
})

test.each(['-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----', '--Xq3hunter2_k9'])(
  'a key that starts with dashes is not repeated as an unknown option: %#',
  async (key) => {
    const { code, stderr } = await runCli(['sign', key])
    expect([code, stderr]).toEqual([2, expect.stringContaining('Unknown option')])
    expect(stderr).not.toContain('hunter2')
  },
)

test.each(['vault help run', 'help vault run', 'vault run --help'])('"%s" gives the help', async (line) => {
  expect(await sealwire(line)).toMatchObject({ code: 0, stdout: expect.stringContaining('-- COMMAND') })
})

test('a choice may be in any letter case', async () => {
  expect(JSON.parse((await sealwire('keygen --json --alg Ed25519 c')).stdout).alg).toBe('ED25519')
})

test("keygen's examples run in an empty folder", async () => {
  const examples = (await sealwire('keygen --help')).stdout.match(/(?<=^ {2}sealwire ).*/gm)!
  const results = await Promise.all(examples.map((line) => sealwire(line)))
  expect(results.map(({ code }) => code)).toEqual([0, 0, 0])
})

test('verify names the option that an encrypted message needs', async () => {
  const { stdout } = await sealwire('sign --key a.key --raw --encrypt-to b.enc.pub', 'text')
  expect((await sealwire('verify --key a.pub --id b', stdout)).stderr).toContain('--decrypt-key')
})

test.skipIf(!script).each(['sign --key a.key', 'canonicalize', 'grant inspect', 'mcp'])(
  '%s says that it waits for the keyboard',
  async (line) => {
    const child = startOnTerminal(`sealwire ${line}`, { cwd })
    const closed = once(child, 'close')
    child.stdin.write('\x04')
    expect(await text(child.stdout)).toContain('Ctrl-D')
    await closed
  },
)
