import { Client } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { testFolder } from '../support/folder.js'
import { type Release, current, describeBothWays, describeWithOld, old } from './releases.js'
import { MCP_SERVER, TEXT } from './support.js'

/** Every setting that the old release has. */
const CONFIG = {
  version: 1,
  id: 'gateway',
  key: 'gateway.key',
  callers: [
    { key: 'alice.pub' },
    { id: 'bob', key: { file: 'bob.key', alg: 'HS256', keyId: 'k1' }, allowedTools: '*' },
  ],
  allowedTools: ['echo'],
  allowedMethods: ['tools/list', 'tools/call', 'prompts/list'],
  rateLimit: { limit: 2, windowMs: 600_000 },
  host: '127.0.0.1',
  port: 0,
  replayStore: 'replay.sqlite',
  audit: { file: 'audit.jsonl', key: 'gateway.key' },
  passEnv: ['TZ'],
  maxBytes: 65_536,
  callTimeoutMs: 60_000,
}

/** A folder with the configuration, and with keys from the old release. */
async function workspace(config: object = CONFIG) {
  const cwd = testFolder()
  const keys = [['gateway'], ['alice'], ['bob', '--alg', 'HS256']]
  await Promise.all(keys.map((args) => old.run(cwd, ['keygen', ...args])))
  writeFileSync(join(cwd, 'gateway.json'), JSON.stringify(config))
  return cwd
}

const GATEWAY = ['gateway', '--json', '--config', 'gateway.json']
const startGateway = (release: Release, cwd: string) => release.serve(cwd, [...GATEWAY, '--', ...MCP_SERVER])

describeBothWays('connect and gateway', (from, to) => {
  test.each([
    ['the handshake', {}],
    ['revision 2026-07-28', { versionNegotiation: { mode: { pin: '2026-07-28' } } }],
  ])('carry calls, and refusals by the policy, with %s', async (_, options: any) => {
    const cwd = await workspace()
    const { url } = await startGateway(to, cwd)
    const args = [from.cli, 'connect', '--key', 'alice.key', '--peer-key', 'gateway.pub', url]
    const client = new Client({ name: 'caller', version: '1' }, options)
    onTestFinished(() => client.close())
    await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd }))

    const call = (name: string) => client.callTool({ name, arguments: { text: TEXT } })
    expect((await client.listTools()).tools).toMatchObject([{ name: 'echo' }])
    await expect(call('forbidden')).rejects.toMatchObject({ code: -32601 })
    for (let count = 0; count < CONFIG.rateLimit.limit; count++)
      expect((await call('echo')).content).toEqual([{ type: 'text', text: TEXT }])
    await expect(call('echo')).rejects.toThrow('rate-limited')
  })
})

describeWithOld("the old gateway's files", () => {
  test('the configuration means the same', async () => {
    const cwd = await workspace()
    const check = async (release: Release) => JSON.parse(await release.run(cwd, [...GATEWAY, '--check']))
    const before = await check(old)
    expect(JSON.stringify(before)).toMatch(/alice.*echo.*bob/)
    expect(await check(current)).toMatchObject(before)
  })

  test('the new gateway finds the default replay store, and continues the audit log', async () => {
    const cwd = await workspace({ ...CONFIG, replayStore: undefined })
    const key = JSON.parse(readFileSync(join(cwd, 'alice.key'), 'utf8'))
    const alice = await old.party('alice', 'gateway', 'ED25519', { key })
    let body = ''
    const recorder = { send: async (message: object) => void (body = JSON.stringify(message)) }
    const signer = (await old.load('sealwire/mcp')).signedTransport(recorder, { ...alice, peer: 'gateway' })
    await signer.send({ jsonrpc: '2.0', id: 1, method: 'tools/list' })

    async function postTo(release: Release) {
      const { url, stop } = await startGateway(release, cwd)
      const answer = await (await fetch(url, { method: 'POST', body })).text()
      await stop()
      return answer
    }
    const verify = ['audit', 'verify', '--key', 'gateway.pub', 'audit.jsonl']
    const headIn = (printed: string) => /\d+:[0-9a-f]{64}/.exec(printed)![0]
    expect(await postTo(old)).toContain('"intent":"RESULT"')
    const head = headIn(await old.run(cwd, verify))
    expect(await postTo(current)).toContain('"code":"replayed"')
    expect(parseInt(headIn(await current.run(cwd, [...verify, '--head', head])))).toBeGreaterThan(
      parseInt(head),
    )
  })
})
