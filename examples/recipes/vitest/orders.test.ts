import { createSignedFetch } from 'sealwire/http'
import { createTestPair } from 'sealwire/testing'
import { expect, test, vi } from 'vitest'
import { createApp } from './orders.js'

test('a signed order is taken once', async () => {
  const telemetry = vi.fn()
  const { client, server, clock } = await createTestPair({ clientId: 'shop', receiverOptions: { telemetry } })
  const app = createApp(server)
  let copy!: Request
  const signedFetch = createSignedFetch({
    ...client,
    recipient: server.id,
    fetch: async (request) => app.fetch((copy = request).clone()),
  })

  const response = await signedFetch('https://orders.example/orders', { method: 'POST', body: 'two teas' })
  expect(await response.json()).toEqual({ orderedBy: 'shop' })

  expect((await app.fetch(copy.clone())).status).toBe(401)
  expect(telemetry.mock.lastCall).toMatchObject([{ code: 'replayed' }])

  clock.advance(61_000)
  expect((await app.fetch(copy.clone())).status).toBe(401)
  expect(telemetry.mock.lastCall).toMatchObject([{ code: 'expired' }])
})
