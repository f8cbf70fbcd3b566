import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { promisify } from 'node:util'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { generateKeyPair } from 'sealwire'
import { signedTransport } from 'sealwire/mcp'
import { expect, onTestFinished, test } from 'vitest'
import { SECRET, party } from '../support/parties.js'
import { ROOT } from '../support/programs.js'
import { clientOf } from './support.js'
import { CLIENTS, call } from '../mcp/support.js'

const node = (args: string[], options = {}) =>
  promisify(execFile)(process.execPath, args, { cwd: ROOT, ...options })

test.each(['version 1', 'version 2 on 2026-07-28'] as const)(
  'makes keys, signs and verifies for %s',
  async (line) => {
    const client = await clientOf(line, ['mcp'])
    const json = async (name: string, input = {}) => JSON.parse(await call(client, name, input))
    expect((await client.listTools()).tools.map(({ name }: any) => name)).toEqual([
      'aip_generate_secret',
      'aip_generate_keypair',
      'aip_wrap_mcp_server',
      'aip_sign',
      'aip_verify',
    ])
    const { secret } = await json('aip_generate_secret')
    const { publicKey, privateKey } = await json('aip_generate_keypair')
    for (const signingMethod of ['hmac', 'ed25519']) {
      const envelopeJson = await call(client, 'aip_sign', {
        senderAgentId: 'a',
        content: 'hi',
        signingMethod,
        secret,
        privateKey,
      })
      const verify = (text: string) =>
        json('aip_verify', { envelopeJson: text, signingMethod, secret, publicKey })
      expect(await verify(envelopeJson)).toEqual({
        signatureValid: true,
        validationErrors: [],
        result: 'PASS',
      })
      expect(await verify(envelopeJson.replace('"hi"', '"ho"'))).toMatchObject({
        signatureValid: false,
        result: 'FAIL',
      })
      expect(await verify('{')).toMatchObject({ validationErrors: [{ level: 'error' }], result: 'FAIL' })
    }
  },
)

test('takes its key from the environment, warns of empty content, fails what has expired, and names mistakes', async () => {
  const client = await clientOf('version 2', ['mcp'], { env: { AIP_SECRET: SECRET } })
  const verify = async (envelopeJson: string) =>
    JSON.parse(await call(client, 'aip_verify', { envelopeJson, signingMethod: 'hmac' }))
  const empty = await call(client, 'aip_sign', { senderAgentId: 'a', content: '', signingMethod: 'hmac' })
  expect(await verify(empty)).toMatchObject({ validationErrors: [{ level: 'warning' }], result: 'PASS' })
  const old = await party('a', 'b', { format: 'json', now: () => Date.now() - 600_000 }).sender.sign({
    intent: 'TASK',
    content: 'x',
  })
  expect(await verify(old as any)).toMatchObject({ signatureValid: true, result: 'FAIL' })

  for (const [name, input, message] of [
    ['aip_sign', { senderAgentId: 'a', content: 'x', signingMethod: 'ed25519' }, 'Error: Give privateKey'],
    ['aip_verify', { envelopeJson: empty, signingMethod: 'ed25519', publicKey: 'nonsense' }, 'Error: '],
    ['aip_wrap_mcp_server', { serverAgentId: 'a"\nprocess.exit()' }, '1 to 256 letters'],
  ] as const) {
    expect(await client.callTool({ name, arguments: input })).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining(message) }],
    })
  }
})

test('the generated servers compile, refuse to start without a key, and serve a signed client', async () => {
  // Inside the package, so that they can import it by name.
  const folder = mkdtempSync(join(ROOT, '.docs-mcp-'))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  const tools = await clientOf('version 2', ['mcp'])
  const sources = []
  for (const transport of ['stdio', 'http']) {
    for (const signingMethod of ['hmac', 'ed25519']) {
      const input = { serverAgentId: 'tools', clientAgentId: 'planner', transport, signingMethod }
      sources.push(join(folder, `${transport}-${signingMethod}.mts`))
      writeFileSync(sources.at(-1)!, await call(tools, 'aip_wrap_mcp_server', input))
    }
  }
  const flags = '--ignoreConfig --strict --skipLibCheck --module nodenext --target es2023 --types node'.split(
    ' ',
  )
  const versionOneTypes = join(import.meta.dirname, '../mcp/fixtures/version-1-types.ts')
  await node([
    'node_modules/typescript/bin/tsc',
    ...flags,
    '--rootDir',
    ROOT,
    '--outDir',
    folder,
    ...sources,
    versionOneTypes,
  ])
  const built = (name: string) => join(folder, basename(folder), `${name}.mjs`)

  for (const [name, variable] of [
    ['stdio-ed25519', 'AIP_PRIVATE_KEY'],
    ['http-hmac', 'AIP_SECRET'],
  ])
    await expect(node([built(name)], { env: {} })).rejects.toMatchObject({
      code: 1,
      stderr: expect.stringContaining(variable),
    })

  async function whoami(transport: any, keys: object) {
    const client = CLIENTS['version 2']()
    await client.connect(signedTransport(transport, { ...(keys as any), peer: 'tools' }))
    return call(client, 'whoami').finally(() => client.close())
  }
  const stdio = new StdioClientTransport({
    command: process.execPath,
    args: [built('stdio-hmac')],
    env: { AIP_SECRET: SECRET },
  })
  expect(await whoami(stdio, party('planner', 'tools'))).toBe('planner')

  const [ours, theirs] = [await generateKeyPair(), await generateKeyPair()]
  const env = { PORT: '0', AIP_PRIVATE_KEY: theirs.privateKey, AIP_CLIENT_PUBLIC_KEY: ours.publicKey }
  const server = spawn(process.execPath, [built('http-ed25519')], { env })
  onTestFinished(() => void server.kill())
  const url = new URL(/http\S+/.exec((await once(server.stdout, 'data'))[0])![0])
  const label = { alg: 'ED25519', keyId: 'k1' }
  const keys = party(
    'planner',
    'tools',
    { key: { ...label, ...ours } },
    { keys: [{ sender: 'tools', ...label, publicKey: theirs.publicKey }] },
  )
  expect(await whoami(new StreamableHTTPClientTransport(url), keys)).toBe('planner')
})

test('the example runs', async () => {
  expect((await node(['--import', 'tsx', 'examples/mcp/client.ts'])).stdout).toContain('You are planner')
})
