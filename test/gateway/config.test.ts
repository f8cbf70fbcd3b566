import { readFileSync, writeFileSync } from 'node:fs'
import { expect, test } from 'vitest'
import { runCli } from '../support/cli.js'
import { SECRET } from '../support/parties.js'
import { freePort } from '../support/programs.js'
import { useWorkspace } from './support.js'

const { cwd, configure } = useWorkspace()
const secret = { env: 'SHARED', alg: 'HS256' }
const gateway = (config: string, ...args: string[]) =>
  runCli(['gateway', '--config', config, ...args], { env: { SHARED: SECRET } })

test('--check shows who may call what, also from a file saved on Windows', async () => {
  const config = configure({ allowedTools: '*', port: undefined })
  const pretty = JSON.stringify(JSON.parse(readFileSync(config, 'utf8')), undefined, '\t')
  writeFileSync(config, `\ufeff${pretty.replaceAll('\n', ' \r\n')}\r\n\r\n`)
  expect(JSON.parse((await gateway(config, '--check', '--json')).stdout)).toEqual({
    id: 'gateway',
    host: '127.0.0.1',
    port: 8080,
    callers: [
      { id: 'alice', allowedTools: '*' },
      { id: 'bob', allowedTools: ['echo'] },
    ],
  })
})

test.concurrent.each<[object, string]>([
  [{ key: undefined, callers: [], port: '80' }, 'key: must be a file name.*port: Invalid'],
  [{ callers: [{ key: 'bob.pub', allowedTool: [] }] }, 'callers\\[0\\]: Unrecognized key: "allowedTool"'],
  [{ version: 2, future: true }, 'format version 2'],
  [{ key: 'missing.key' }, 'missing.key: no such file'],
  [{ allowedTools: ['*'] }, 'allowedTools.*"\\*"'],
  [{ allowedMethods: ['logging/setLevel'] }, "each other's state"],
  [{ replayStore: 'localhost:6379' }, 'not a Redis URL'],
  [{ callers: [{ key: secret }] }, 'callers\\[0\\].id is needed'],
  [{ callers: ['a', 'b'].map((id) => ({ id, key: secret })) }, 'share a secret'],
  [{ id: 'gateway', key: secret }, 'must be Ed25519'],
  [{ callers: [{ id: 'a', key: secret }], passEnv: ['SHARED'] }, 'Remove SHARED from passEnv'],
])('refuses %j', async (settings, message) => {
  const { code, stderr } = await gateway(configure(settings), '--check')
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)])
  expect(stderr).not.toContain(SECRET)
})

test.concurrent.each([
  [[], "server's command after --"],
  [['--', 'no-such-program'], 'Cannot start no-such-program: no such file'],
  [['--', process.execPath, '-e', ''], 'handshake failed'],
])('does not start with the command %j', async (args, message) => {
  expect(await gateway(configure(), ...args)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  })
})

test('refuses a setting that is given twice', async () => {
  const config = configure()
  writeFileSync(config, readFileSync(config, 'utf8').replace(/}$/, ',"allowedTools":"*"}'))
  expect(await gateway(config, '--check')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/duplicate|twice|repeat/i),
  })
})

test('does not start without its Redis, and keeps the password to itself', async () => {
  const config = configure({ replayStore: `redis://:hunter2@127.0.0.1:${await freePort()}` })
  const { code, stderr } = await gateway(config, '--', 'unused')
  expect([code, stderr]).toEqual([2, expect.stringContaining('Cannot use the Redis at 127.0.0.1')])
  expect(stderr).not.toContain('hunter2')
})

test.concurrent.each([
  [['--key', 'alice.key', '--peer-key', 'gateway.pub', 'localhost:8080'], 'URL must be'],
  [['--key', 'alice.key', 'http://127.0.0.1/mcp'], 'SEALWIRE_PEER_KEY'],
])('connect refuses %j', async (args, message) => {
  expect(await runCli(['connect', ...args], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  })
})
