import { spawn } from 'node:child_process'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { queryAuditFile, verifyAuditFile } from 'sealwire/node'
import { describe, expect, onTestFinished, test } from 'vitest'
import { runCli } from '../support/cli.js'
import { findProgram, freePort } from '../support/programs.js'
import { clientOf, serverCommand, useWorkspace } from './support.js'
import { call, toolCall, until } from '../mcp/support.js'

const { cwd, read, configure, startGateway, signAs } = useWorkspace()

/** Starts a call that never ends by itself, and resolves at the last of its progress notifications. */
function startWaiting(client: unknown, signal?: AbortSignal) {
  return new Promise<{ steps: number[]; failure: Promise<any> }>((resolve, reject) => {
    const steps: number[] = []
    const onprogress = ({ progress }: any) => steps.push(progress) === 3 && resolve({ steps, failure })
    const failure = call(client, 'wait', {}, { signal, onprogress }).catch((error) => error)
    void failure.then(reject)
  })
}

test.each([
  ['version 1', 'v2'],
  ['version 2', 'v1'],
  ['version 2 on 2026-07-28', 'v1'],
  ['version 2 on 2026-07-28', 'modern-only'],
  ['version 1', 'modern-only'],
] as const)('a client of %s uses a %s server through connect and gateway', async (line, kind) => {
  const gateway = await startGateway(configure(), kind)
  expect(gateway.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/mcp$/)
  const client = await gateway.connect('alice', line)
  const names = (await client.listTools()).tools.map(({ name }: any) => name)
  expect(names).toEqual(['echo', 'count', 'environment', 'pid', 'slow', 'wait', 'cancelled', 'die'])
  expect(await call(client, 'echo', { text: 'é🙂\n"' })).toBe('é🙂\n"')
  await expect(call(client, 'forbidden')).rejects.toThrow("Tool 'forbidden' is not allowed")

  const stop = new AbortController()
  expect((await startWaiting(client, stop.signal)).steps).toEqual([1, 2, 3])
  stop.abort()
  expect(await call(client, 'cancelled')).toBe('cancelled')
})

test('callers of both eras share one server, each under its own tools and rate, and the log shows it', async () => {
  const audit = { file: 'audit.jsonl' }
  const gateway = await startGateway(configure({ rateLimit: { limit: 2, windowMs: 600_000 }, audit }))
  const [alice, bob] = await Promise.all([
    gateway.connect('alice', 'version 2 on 2026-07-28'),
    gateway.connect('bob'),
  ])
  await expect(gateway.connect('eve')).rejects.toThrow('unknown_key')
  await expect(call(bob, 'count')).rejects.toMatchObject({ code: -32601 })
  expect([await call(alice, 'count'), await call(alice, 'count')]).toEqual(['1', '2'])
  await expect(call(alice, 'count')).rejects.toThrow('rate-limited')
  expect(await call(bob, 'echo', { text: 'private words' })).toBe('private words')
  expect(await gateway.stop()).toBe(0)

  const file = join(cwd, audit.file)
  const { auditHead: head } = JSON.parse(gateway.output.stdout.split('\n')[1])
  expect(await verifyAuditFile(file, read('gateway.pub').publicKey, { head })).toMatchObject({ ok: true })
  const entries = await queryAuditFile(file)
  expect(entries.map(({ type, sender = '', path = '' }) => `${type} ${sender} ${path}`.trim())).toEqual(
    expect.arrayContaining([
      'call-started bob echo',
      'call-ended',
      'verify-fail',
      'sender-denied bob count',
      'rate-limited alice count',
    ]),
  )
  expect(JSON.stringify(entries)).not.toContain('private words')
})

test('a replay is refused, also after the gateway is killed and restarted', async () => {
  const config = configure()
  const request = await signAs('alice', toolCall(1, 'count', { arguments: {} }))
  const first = await startGateway(config)
  expect(await first.post(request)).toContain('"intent":"RESULT"')
  expect(await first.post(request)).toContain('"code":"replayed"')
  await first.stop('SIGKILL')
  expect(await (await startGateway(config)).post(request)).toContain('"code":"replayed"')
})

const redisServer = findProgram('redis-server')
describe.skipIf(!redisServer)('with Redis', () => {
  test('two gateways give one verdict', async () => {
    const port = await freePort()
    const redis = spawn(redisServer!, ['--port', String(port), '--bind', '127.0.0.1', '--save', ''], { cwd })
    onTestFinished(() => void redis.kill())
    let log = ''
    redis.stdout.on('data', (chunk) => (log += chunk))
    await until(() => expect(log).toMatch(/ready to accept/i))
    const url = `redis://127.0.0.1:${port}`
    const [one, other] = await Promise.all([
      startGateway(configure({ replayStore: url })),
      startGateway(configure({ replayStore: { env: 'REDIS_URL' } }), 'v2', { REDIS_URL: url }),
    ])
    const request = await signAs('alice', toolCall(1, 'count', { arguments: {} }))
    expect(await one.post(request)).toContain('"intent":"RESULT"')
    expect(await other.post(request)).toContain('"code":"replayed"')
    expect([await one.stop(), await other.stop()]).toEqual([0, 0])
  })
})

test('pending calls fail when the server dies, and again when the gateway does', async () => {
  const gateway = await startGateway(configure())
  const client = await gateway.connect('alice')
  const first = await startWaiting(client)
  await expect(call(client, 'die')).rejects.toThrow('The MCP server is not running')
  expect((await first.failure).message).toContain('The MCP server is not running')
  const second = await startWaiting(client)
  await gateway.stop('SIGKILL')
  expect((await second.failure).message).toContain('ended before the answer')
  await expect(call(client, 'count')).rejects.toThrow('did not get through')
})

test('on SIGTERM it finishes open calls, stops the server and exits with 0', async () => {
  const gateway = await startGateway(configure())
  const client = await gateway.connect('alice')
  const pid = Number(await call(client, 'pid'))
  let exit
  expect(await call(client, 'slow', {}, { onprogress: () => (exit ??= gateway.stop()) })).toBe('done')
  expect(await exit).toBe(0)
  expect(() => process.kill(pid, 0)).toThrow('ESRCH')
})

test('a call that outlasts the grace period is failed, and the server is stopped all the same', async () => {
  const gateway = await startGateway(configure())
  const client = await gateway.connect('alice')
  const pid = Number(await call(client, 'pid'))
  const { failure } = await startWaiting(client)
  expect(await gateway.stop()).toBe(0)
  expect((await failure).message).toContain('The MCP server is not running')
  expect(() => process.kill(pid, 0)).toThrow('ESRCH')
})

describe('when the audit log cannot be written', () => {
  test('during a shutdown, it does not exit with 0', async () => {
    const gateway = await startGateway(configure({ audit: { file: 'late.jsonl' } }))
    const [client, leave] = [await gateway.connect('alice'), new AbortController()]
    await startWaiting(client, leave.signal)
    const exit = gateway.stop()
    await until(() => expect(fetch(gateway.url)).rejects.toThrow())
    rmSync(join(cwd, 'late.jsonl'))
    leave.abort()
    expect(await exit).toBe(2)
  })
})

test('keeps its secrets from the server, and refuses web pages, other paths and huge requests', async () => {
  const env = { GATEWAY_KEY: JSON.stringify(read('gateway.key')), SERVER_TOKEN: 'for the server', OTHER: 'x' }
  const config = configure({ key: { env: 'GATEWAY_KEY' }, passEnv: ['SERVER_TOKEN'], maxBytes: 1000 })
  const gateway = await startGateway(config, 'v2', env)
  const client = await gateway.connect('alice')
  const seen = JSON.parse(await call(client, 'environment'))
  expect([seen.SERVER_TOKEN, seen.GATEWAY_KEY, seen.OTHER]).toEqual(['for the server', undefined, undefined])

  for (const length of [2000, 100_000])
    await expect(call(client, 'echo', { text: 'x'.repeat(length) })).rejects.toThrow('maxBytes')
  expect((await fetch(gateway.url, { method: 'POST', headers: { origin: 'null' } })).status).toBe(403)
  expect((await fetch(`${gateway.url}/other`)).status).toBe(404)

  const impostor = [
    'connect',
    '--key',
    'alice.key',
    '--peer-key',
    'eve.pub',
    '--peer',
    'gateway',
    gateway.url,
  ]
  await expect(clientOf('version 2', impostor, { cwd })).rejects.toThrow('The response failed verification')
  const busy = await runCli([
    'gateway',
    '--config',
    configure(),
    '--port',
    new URL(gateway.url).port,
    '--',
    ...serverCommand('v2'),
  ])
  expect([busy.code, busy.stderr]).toEqual([2, expect.stringContaining('address already in use')])
})
