// Runs under Jest and Vitest, in a project that has installed the package.
import { mkdtempSync, readdirSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { readGatewayConfig, serveFetch, startGateway, startProxy } from 'sealwire/gateway'
import { signedTransport } from 'sealwire/mcp'
import { createKeyFiles, createSqliteReplayStore, loadSigningKey, loadVerificationKey } from 'sealwire/node'
import { nodeCrypto } from 'sealwire/node'
import { createTestPair } from 'sealwire/testing'
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'

const folder = resolve(mkdtempSync('work-'))
const at = (name) => join(folder, name)
function save(name, settings) {
  writeFileSync(at(name), JSON.stringify(settings))
  return at(name)
}

beforeAll(() => Promise.all(['server', 'client'].map((id) => createKeyFiles(at(id), { id }))))

test.each(['src/gateway', 'vendor'])(
  'every file of dist/%s loads, though some wait for an import()',
  async (name) => {
    const root = join(process.env.DIST, name)
    const files = readdirSync(root, { recursive: true }).filter((file) => file.endsWith('.js'))
    expect(files.length).toBeGreaterThan(10)
    for (const file of files) await import(join(root, file))
  },
)

test('a SQLite replay store remembers a message after it is opened again', async () => {
  const first = createSqliteReplayStore(at('replay.db'))
  const { client, server, keys } = await createTestPair({ receiverOptions: { replayCache: first } })
  const wire = await client.sender.sign({ recipient: server.id, intent: 'TASK', content: 'report 7' })
  expect((await server.receiver.receive(wire)).ok).toBe(true)
  await first.close()

  const replayCache = createSqliteReplayStore(at('replay.db'))
  const receiver = createReceiver({ id: server.id, keys: [keys.client], replayCache, crypto: nodeCrypto })
  expect((await receiver.receive(wire)).code).toBe('replayed')
  await replayCache.close()
})

test("a gateway serves Sealwire's own tools, under a rule and with an audit log", async () => {
  writeFileSync(at('tools.mjs'), "import { serveMcpTools } from 'sealwire/gateway'; await serveMcpTools()")
  const file = save('gateway.json', {
    key: 'server.key',
    port: 0,
    callers: [{ key: 'client.pub' }],
    allowedTools: ['aip_generate_secret'],
    toolRules: { aip_generate_secret: { maxProperties: 0 } },
    audit: { file: 'audit.jsonl' },
    metrics: true,
  })
  const command = [process.execPath, at('tools.mjs')]
  const gateway = await startGateway(await readGatewayConfig(file), { command })
  const client = new Client({ name: 'test', version: '1.0.0' })
  try {
    const keys = [await loadVerificationKey({ file: at('server.pub') })]
    await client.connect(
      signedTransport(new StreamableHTTPClientTransport(new URL(gateway.url)), {
        peer: 'server',
        sender: createSender({ id: 'client', key: await loadSigningKey({ file: at('client.key') }) }),
        receiver: createReceiver({ id: 'client', keys, replayCache: createMemoryReplayStore() }),
      }),
    )
    const call = (input) => client.callTool({ name: 'aip_generate_secret', arguments: input })
    expect((await call({})).content[0].text).toContain('AIP_SECRET')
    await expect(call({ extra: 1 })).rejects.toMatchObject({ data: { denied: 'arguments_not_allowed' } })
    expect(await (await fetch(new URL('/metrics', gateway.url))).text()).toContain('sealwire_messages_total')
  } finally {
    await client.close()
    await gateway.close()
  }
})

test('two proxies carry signed HTTP over sockets', async () => {
  const greet = (request) => new Response(`hello, ${request.headers.get('x-sealwire-sender')}`)
  const service = await serveFetch(greet, { host: '127.0.0.1', port: 0 })
  const policy = { callers: [{ key: 'client.pub' }], routes: [{ path: '/**' }] }
  const front = await startProxy(
    save('front.json', { key: 'server.key', port: 0, upstream: service.origin, ...policy }),
  )
  const beside = await startProxy(
    save('beside.json', { key: 'client.key', port: 0, service: { url: front.url, keys: ['server.pub'] } }),
  )
  try {
    expect(await (await fetch(beside.url)).text()).toBe('hello, client')
    expect((await fetch(front.url)).status).toBe(401)
  } finally {
    for (const server of [beside, front, service]) await server.close()
  }
})
