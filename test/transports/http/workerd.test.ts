import { fileURLToPath } from 'node:url'
import { createWebhookSigner } from 'sealwire/webhook'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { SECRET, party } from '../../support/parties.js'
import { startWorker } from '../../support/workerd.js'
import { readText } from './servers.js'
import { client, listen } from './support.js'
import { nodeHandler } from 'sealwire/http'

let worker: Awaited<ReturnType<typeof startWorker>>
let origin: string
beforeAll(async () => {
  worker = await startWorker(fileURLToPath(new URL('worker.ts', import.meta.url)), {
    bindings: { NAME: 'plain' },
  })
  origin = (await worker.ready).origin
})
afterAll(() => worker?.dispose())

test('Hono in workerd verifies requests and signs responses', async () => {
  const { fetch: signedFetch, sign } = client()
  const response = await signedFetch(`${origin}/moved?q=é`, { method: 'POST', body: 'größe' })
  expect([await response.text(), response.headers.get('x-sender')]).toEqual(['größe', 'client'])
  expect((await signedFetch(`${origin}/large`, { method: 'HEAD' })).status).toBe(200)
  expect((await signedFetch(`${origin}/status/204`)).status).toBe(204)

  const signed = await sign(`${origin}/echo`, { method: 'POST', body: 'once' })
  const statuses = []
  for (const body of ['twice', 'once', 'once', 'x'.repeat(2 ** 20 + 1)])
    statuses.push((await fetch(signed.url, { method: 'POST', headers: signed.headers, body })).status)
  expect(statuses).toEqual([401, 200, 401, 413])
})

test.each(['gzip-by-runtime', 'gzip-by-handler'])('%s verifies', async (path) => {
  expect(await (await client().fetch(`${origin}/${path}`)).text()).toBe('squeezed')
})

test('the signed fetch runs in workerd', async () => {
  const target = await listen(
    nodeHandler(party('api', 'client'), (request: any, response: any) =>
      request.url === '/moved'
        ? response.writeHead(307, { location: '/echo' }).end()
        : request.pipe(response),
    ),
  )
  expect(await (await fetch(`${origin}/call?url=${target}/moved`)).text()).toBe('from workerd')
})

test('a stream from workerd arrives as it is written', async () => {
  const { fetch } = client()
  const reader = (await fetch(`${origin}/lines`)).body!.getReader()
  expect(await readText(reader, 'one\n')).toBe('one\n')
  await fetch(`${origin}/more`)
  expect(await readText(reader, 'two\n')).toBe('two\n')
  expect((await reader.read()).done).toBe(true)
})

test.each(['runtime', 'handler'])('a stream that the %s compresses verifies', async (who) => {
  const { fetch } = client()
  setTimeout(() => fetch(`${origin}/more`), 200)
  expect(await (await fetch(`${origin}/lines-gzip-by-${who}`)).text()).toBe('one\ntwo\n')
})

test.each([5, 3_000_000])('fetchHandler is a Worker, and takes an upload of %i bytes', async (size) => {
  const response = await client({ streamUploads: true }).fetch(`${origin}/plain`, {
    method: 'PUT',
    body: Buffer.alloc(size),
  })
  expect(await response.json()).toEqual(['client', size, 'plain'])
})

test('the signed fetch streams both ways in workerd', async () => {
  const options = { ...party('api', 'client'), streamUploads: true }
  const target = await listen(
    nodeHandler(options, async (request: any, response: any) =>
      response.end(Buffer.concat(await request.toArray())),
    ),
  )
  const body = 'größe '.repeat(300_000)
  expect(await (await fetch(`${origin}/relay?url=${target}`, { method: 'POST', body })).text()).toBe(body)
})

test('a webhook handler runs in workerd', async () => {
  const signer = createWebhookSigner({ secret: `whsec_${btoa(SECRET)}` })
  const statuses = []
  for (const body of ['{"status":502}', '{"status":202}', '{"status":202}']) {
    const headers = await signer.sign({ id: 'evt_1', body })
    statuses.push((await fetch(`${origin}/webhook`, { method: 'POST', headers, body })).status)
  }
  expect(statuses).toEqual([502, 202, 204])
})
