import { copyFileSync, readFileSync, readdirSync, renameSync, statSync } from 'node:fs'
import { createServer, request as httpRequest } from 'node:http'
import { join } from 'node:path'
import { text as readText } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { createKeyFiles } from 'sealwire/node'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { mcpBinding } from '../../src/binding/built-in.js'
import { ENVELOPE_KEY } from '../mcp/support.js'
import { stopAfterTest } from '../platform/redis/nodes.js'
import { HOST, startRedis } from '../platform/redis-server.js'
import { findProgram, freePort } from '../support/programs.js'
import { createRig, denialOf, ended, eventually, rawServer, textOf } from './rig.js'

const rig = await createRig(onTestFinished)
afterAll(rig.remove)

const pathOf = (name: string) => join(rig.cwd, name)

/** A client with a call that stays open until someone calls `release`. */
async function holding(command: string[]) {
  const client = await rig.lineClient(command)
  const pid = textOf(await client.call('pid'))
  const held = client.call('hold', {}, 'held').catch((error) => error)
  await client.progressOf('held')
  return { ...client, pid, held }
}

describe.each(['shared', 'session'])('SIGHUP, with %s servers', (isolation) => {
  const start = (settings = {}) => rig.startGateway({ isolation, ...settings }, rawServer())

  test('takes new callers and rules without dropping a call, and keeps the old ones if the file is bad', async () => {
    const gateway = await start()
    const alice = await holding(gateway.connect())
    const callers = [{ key: 'alice.pub', allowedTools: ['hold', 'release', 'pid'] }, { key: 'eve.pub' }]
    expect(await gateway.reload({ callers, drainMs: 1 })).toMatchObject({ event: 'reloaded' })
    await gateway.logged('Restart to change drainMs')
    for (const bad of [{ allowedTool: '*' }, { callers: [{ key: 'missing.pub' }] }])
      expect(await gateway.reload(bad)).toMatchObject({ event: 'reload_failed', level: 'error' })

    expect(textOf(await gateway.caller('eve').call('echo', { text: 'new' }))).toBe('new')
    expect(denialOf(await alice.call('echo'))).toBe('tool_not_allowed')
    expect(textOf(await alice.call('pid'))).toBe(alice.pid)
    await alice.call('release')
    expect(textOf(await alice.held)).toBe('released')
  })

  test.each([
    ['removed', []],
    ['revoked', [{ key: 'alice.pub', revoked: true }]],
    ['given another key', [{ id: 'alice', key: 'eve.pub' }]],
  ])('a caller that is %s is out at once', async (_, entries) => {
    const gateway = await start()
    const [alice, bob] = await Promise.all([holding(gateway.connect()), holding(gateway.connect('bob'))])
    await gateway.reload({ callers: [...entries, { key: 'bob.pub' }] })
    expect(await alice.held).toMatchObject({ error: { code: -32001 } })
    expect(await alice.call('pid')).toHaveProperty('error')
    if (isolation === 'session') await ended(alice.pid)
    await bob.call('release')
    expect(textOf(await bob.held)).toBe('released')
  })

  test('an open call of a tool that is no longer allowed ends', async () => {
    const gateway = await start()
    const alice = await holding(gateway.connect())
    await gateway.reload({ allowedTools: ['pid'] })
    expect(await alice.held).toMatchObject({ error: { code: -32001 } })
    expect(textOf(await alice.call('pid'))).toBe(alice.pid)
  })

  test("the gateway's key is replaced while its clients keep working", async () => {
    const [next, trusted] = [`next-${isolation}`, `trusted-${isolation}.pub`]
    await createKeyFiles(pathOf(next), { id: 'gateway' })
    copyFileSync(pathOf('gateway.pub'), pathOf(trusted))
    const audit = { file: `${next}.jsonl` }
    const gateway = await start({ audit })
    const alice = await holding(gateway.connect('alice', '--peer-key', trusted))
    const both = await rig.lineClient(
      gateway.connect('bob', '--peer-key', 'gateway.pub', '--peer-key', `${next}.pub`),
    )

    await gateway.reload({ key: `${next}.key`, previousKeys: ['gateway.key'] })
    const fresh = await rig.lineClient(gateway.connect('bob', '--peer-key', `${next}.pub`))
    for (const client of [alice, both, fresh, gateway.caller()])
      expect(await client.call('pid')).toHaveProperty('result')
    expect(await gateway.logged('previous_key')).toMatchObject({ sender: 'alice' })

    copyFileSync(pathOf(`${next}.pub`), pathOf(trusted))
    // It reads the file again within five seconds. The open call began under the old key.
    await sleep(5100)
    expect(await alice.call('release')).toHaveProperty('result')
    expect(textOf(await alice.held)).toBe('released')
    await gateway.reload({ key: `${next}.key`, audit: { ...audit, key: 'gateway.key' } })
    for (const client of [alice, both, fresh]) expect(await client.call('pid')).toHaveProperty('result')
    expect(gateway.log().map(({ event }) => event)).not.toContain('restart_needed')
  })
})

test("no one can enter or end another caller's session", async () => {
  const gateway = await rig.startGateway({ isolation: 'session', audit: { file: 'ids.jsonl' } }, rawServer())
  const alice = await rig.lineClient(gateway.connect())
  const pid = textOf(await alice.call('pid'))
  const [prefix] = /session:\w+:/.exec(readFileSync(pathOf('ids.jsonl'), 'utf8'))!

  async function postAsBob(message: object, messageId: string) {
    const content = JSON.stringify({ jsonrpc: '2.0', ...message })
    const signed = { recipient: 'gateway', intent: 'TASK', content, messageId } as const
    const _meta = { [ENVELOPE_KEY]: await mcpBinding.signEnvelope(rig.senderOf('bob'), signed) }
    const carrier = JSON.stringify({ jsonrpc: '2.0', ...message, params: { _meta } })
    return readText(await gateway.caller().post(carrier).response)
  }
  const call = { id: 1, method: 'tools/call', params: { name: 'die' } }
  expect(await postAsBob(call, `${prefix}1`)).toContain('no_session')
  await postAsBob({ method: 'sealwire/end' }, `${prefix}2`)
  expect(textOf(await alice.call('pid'))).toBe(pid)
})

test('when a load balancer moves a client, its open calls finish where they began', async () => {
  const [first, second] = await Promise.all(
    [0, 1].map(() => rig.startGateway({ isolation: 'session' }, rawServer())),
  )
  let target = first!.url
  const balancer = createServer((request, response) => {
    const relayed = httpRequest(target, { method: 'POST', headers: request.headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    )
    request.pipe(relayed.on('error', () => response.destroy()))
    response.on('close', () => response.writableFinished || relayed.destroy())
  })
  const port = await freePort()
  balancer.listen(port, '127.0.0.1')
  onTestFinished(() => void balancer.close())
  const client = await rig.lineClient(rig.connectCommand(`http://127.0.0.1:${port}/mcp`))
  const pid = textOf(await client.call('pid'))
  const open = client.call('hold', { ms: 2000 }, 'held')
  await client.progressOf('held')
  target = second!.url
  expect(textOf(await client.call('pid'))).toMatch(new RegExp(`^(?!${pid}$)\\d+$`))
  expect(textOf(await open)).toBe('released')
})

describe('status', () => {
  test('health, readiness and metrics are on the same port, and a server that dies comes back unasked', async () => {
    const gateway = await rig.startGateway({ metrics: true }, rawServer())
    expect([await gateway.page('/healthz'), await gateway.page('/readyz')]).toEqual([
      '200 ok\n',
      '200 ready\n',
    ])
    await gateway.caller('eve').call('pid')
    await gateway.caller().call('die')
    await gateway.logged('The MCP server has stopped')
    await eventually('readiness', async () => (await gateway.page('/readyz')).startsWith('200'))
    const metrics = await gateway.page('/metrics')
    expect(metrics).toMatch(/^sealwire_responses_total\{status="200"\} 2$/m)
    expect(metrics).toMatch(/unknown_key.* 1$/m)
    await rig.lineClient(gateway.connect())
    expect(await gateway.page('/metrics')).toMatch(/^sealwire_open_calls 0$/m)
    expect(await (await rig.startGateway({}, rawServer())).page('/metrics')).toMatch(/^404/)
  })

  test('a web page may call only from a listed origin', async () => {
    const origin = 'https://app.example'
    const { url } = await rig.startGateway({ allowedOrigins: [origin] }, rawServer())
    const preflight = (from: string) =>
      fetch(url, {
        method: 'OPTIONS',
        headers: { origin: from, 'access-control-request-headers': 'content-type' },
      })
    const allowed = await preflight(origin)
    expect([allowed.status, allowed.headers.get('access-control-allow-origin')]).toEqual([204, origin])
    expect((await preflight(`${origin}.org`)).status).toBe(403)
    const posted = await fetch(url, { method: 'POST', headers: { origin }, body: '{' })
    expect([posted.status, posted.headers.get('access-control-allow-origin')]).toEqual([400, origin])
  })

  test('a log that cannot be written stops nothing', async () => {
    const gateway = await rig.startGateway({}, rawServer())
    gateway.child.stderr.destroy()
    for (const name of ['eve', 'eve', 'eve']) await gateway.caller(name).call('pid')
    expect(await gateway.caller().call('pid')).toHaveProperty('result')
  })

  test("the JSON log takes in a server's standard error, and tells of a call that timed out", async () => {
    const server = ['sh', '-c', 'echo "Starting up" >&2; exec "$@"', 'sh', ...rawServer()]
    const gateway = await rig.startGateway({ callTimeoutMs: 1500 }, server)
    expect(await gateway.logged('Starting up')).toMatchObject({ event: 'server_output' })
    await gateway.caller().call('hang')
    await gateway.logged('silent for 1500 ms')
  })

  test('open calls get drainMs', async () => {
    const gateway = await rig.startGateway({ drainMs: 100 }, rawServer())
    const alice = await holding(gateway.connect())
    const startedAt = Date.now()
    expect(await gateway.stop()).toBe(0)
    expect(await alice.held).toMatchObject({ error: { code: -32000 } })
    expect(Date.now() - startedAt).toBeLessThan(4000)
  })

  test.skipIf(!findProgram('redis-server'))('a Redis that changes role is logged and outlasted', async () => {
    const [redis, other] = [stopAfterTest(await startRedis()), stopAfterTest(await startRedis())]
    const gateway = await rig.startGateway({ replayStore: `redis://${HOST}:${redis.port}` }, rawServer())
    const alice = await rig.lineClient(gateway.connect())
    await redis.admin.replicaof(HOST, other.port)
    await gateway.logged('replica')
    expect(await gateway.page('/readyz')).toBe('503 not ready: replayStore\n')
    expect(await alice.call('pid')).toHaveProperty('error')
    await redis.admin.replicaof('NO', 'ONE')
    await eventually('a call', async () => (await alice.call('pid')).result)
  })
})

describe('the audit log', () => {
  const query = async (file: string, ...args: string[]) =>
    (await rig.run('audit', 'query', '--key', 'gateway.pub', ...args, file)).stdout

  test('says who called what, and how it ended, across rotations', async () => {
    const audit = { file: 'calls.jsonl', rotateBytes: 65_536 }
    const gateway = await rig.startGateway({ audit }, rawServer())
    const [alice, bob] = [gateway.caller(), gateway.caller('bob')]
    await alice.call('tool-error')
    await Promise.all(Array.from({ length: 200 }, () => bob.call('pid')))
    await alice.call('fail', { text: 'private words' })
    await gateway.stop()
    expect(readdirSync(rig.cwd).filter((name) => name.startsWith('calls.')).length).toBeGreaterThan(1)
    expect((await query(audit.file, '--sender', 'alice')).trim().split('\n')).toEqual([
      expect.stringMatching(/alice\s+k1\s+tools\/call\s+tool-error\s+.*error/),
      expect.stringMatching(/alice\s+k1\s+tools\/call\s+fail\s+.*7/),
    ])
    expect((await query(audit.file, '--target', 'pid')).match(/bob/g)).toHaveLength(200)
  })

  test('refuses calls while it cannot be written, and then goes on', async () => {
    const journal = pathOf('seen by the server')
    const gateway = await rig.startGateway({ audit: { file: 'away.jsonl' } }, rawServer('--journal', journal))
    const alice = gateway.caller()
    renameSync(pathOf('away.jsonl'), pathOf('elsewhere'))
    expect(denialOf(await alice.call('echo', { text: 'unrecorded' }))).toBe('audit_unavailable')
    expect(await gateway.page('/readyz')).toBe('503 not ready: audit\n')
    renameSync(pathOf('elsewhere'), pathOf('away.jsonl'))
    await eventually('readiness', async () => (await gateway.page('/readyz')).startsWith('200'))
    expect(textOf(await alice.call('echo', { text: 'recorded' }))).toBe('recorded')
    expect(await gateway.stop()).toBe(0)
    expect(readFileSync(journal, 'utf8')).not.toContain('unrecorded')
    expect((await rig.run('audit', 'verify', '--key', 'gateway.pub', 'away.jsonl')).code).toBe(0)
  })

  test("counts a stranger's flood in one entry", async () => {
    const gateway = await rig.startGateway({ audit: { file: 'flood.jsonl' } }, rawServer())
    const { post } = gateway.caller()
    for (let count = 0; count < 500; count++) await readText(await post(`junk ${count}`).response)
    await gateway.stop()
    expect(readFileSync(pathOf('flood.jsonl'), 'utf8')).toContain('malformed: 500')
    expect(statSync(pathOf('flood.jsonl')).size).toBeLessThan(2000)
    expect(gateway.log().length).toBeLessThan(50)
  })
})

describe('a client that is refused learns the cause and the fix', () => {
  const ahead = (ms: number) =>
    `--import=data:text/javascript,${encodeURIComponent(`const { now } = Date; Date.now = () => now() + ${ms}`)}`

  test.each<[string, string[], RegExp, string | undefined]>([
    [
      'an unknown caller',
      ['eve'],
      /unknown_key.*Add this caller's public key/,
      'add its public key to callers',
    ],
    ['a wrong key', ['eve', '--id', 'alice'], /bad_signature.*Give --key/, 'its entry in callers'],
    ['a wrong name', ['alice', '--peer', 'gate'], /wrong_recipient.*--peer/, "gateway's id as --peer"],
    [
      'a wrong key for the gateway',
      ['alice', '--peer-key', 'eve.pub', '--peer', 'gateway'],
      /failed verification.*Give --peer-key/,
      undefined,
    ],
  ])('%s', async (_, args, told, logged) => {
    for (const isolation of ['shared', 'session']) {
      const gateway = await rig.startGateway({ isolation }, rawServer())
      await expect(rig.lineClient(gateway.connect(...args))).rejects.toThrow(told)
      if (logged) await gateway.logged(logged)
    }
  })

  test.each([3_600_000, -3_600_000])('a clock that is off by %i ms', async (ms) => {
    const gateway = await rig.startGateway({}, rawServer())
    await expect(rig.lineClient(gateway.connect().toSpliced(1, 0, ahead(ms)))).rejects.toThrow(
      "machine's clock",
    )
    await gateway.logged('Check the clocks')
  })

  test('a tool that is not allowed', async () => {
    const gateway = await rig.startGateway({ allowedTools: [] }, rawServer())
    expect((await gateway.caller().call('pid')).error.message).toBe("Tool 'pid' is not allowed")
    expect(await gateway.logged('add it to allowedTools')).toMatchObject({
      event: 'refused',
      sender: 'alice',
    })
  })
})
