// Runs under Jest and Vitest, in a project that has installed the package, with and without jsdom.
import { readFileSync } from 'node:fs'
import { backend, generateKeyPair, useBackend } from 'sealwire'
import { createAuditLog } from 'sealwire/audit'
import { createSignedFetch, honoMiddleware, verifiedRequest } from 'sealwire/http'
import { createTestPair } from 'sealwire/testing'
import { initSync } from 'sealwire/wasm'
import { Hono } from 'hono'

test.each(process.env.ENTRIES.split(' '))('%s loads', async (entry) => {
  expect(Object.keys(await import(entry))).not.toEqual([])
})

describe.each(['pure', 'wasm'])('on the %s backend', (name) => {
  test.each(['HS256', 'ED25519'])('%s signs, verifies and refuses a replay', async (alg) => {
    useBackend(name)
    const { client, server } = await createTestPair({ alg })
    const wire = await client.sender.sign({ recipient: server.id, intent: 'TASK', content: 'déjà vu' })
    expect((await server.receiver.receive(wire)).envelope.body.content).toBe('déjà vu')
    expect((await server.receiver.receive(wire)).code).toBe('replayed')
    expect(backend()).toBe(name)
  })
})

test('sealwire/wasm takes the binary', () => {
  const { memory } = initSync({ module: readFileSync(process.env.CORE) })
  expect(memory.buffer.byteLength).toBeGreaterThan(0)
})

test.each([10, 3_000_000])('signed HTTP carries a response of %i bytes', async (size) => {
  const { client, server } = await createTestPair()
  const app = new Hono()
    .use(honoMiddleware(server))
    .post('/', async (c) => c.text(`${verifiedRequest(c).sender} ${await c.req.text()}`.padEnd(size)))
  const signedFetch = createSignedFetch({ ...client, recipient: server.id, fetch: async (r) => app.fetch(r) })
  const text = await (await signedFetch('https://orders.example/', { method: 'POST', body: 'tea' })).text()
  expect([text.trimEnd(), text.length]).toEqual(['client tea', size])
})

test('signed HTTP carries a response with no body', async () => {
  const { client, server } = await createTestPair()
  const app = new Hono().use(honoMiddleware(server)).get('/', (c) => c.body(null, 204))
  const signedFetch = createSignedFetch({ ...client, recipient: server.id, fetch: async (r) => app.fetch(r) })
  expect((await signedFetch('https://orders.example/')).status).toBe(204)
})

test('an audit log verifies', async () => {
  const { publicKey, privateKey } = await generateKeyPair()
  const log = createAuditLog(privateKey)
  await log.log({ type: 'sender-denied', sender: 'planner' })
  expect(await log.verifyChain(publicKey)).toMatchObject({ ok: true, length: 1 })
})
