import { join } from 'node:path'
import { createSender } from 'sealwire'
import { signRequest } from 'sealwire/http'
import { loadSigningKey } from 'sealwire/node'
import { expect, test } from 'vitest'
import { exampleFolder } from '../../support/example-folder.js'
import { freePort } from '../../support/programs.js'
import { runExample } from '../../support/run-example.js'

const linesOf = async (name: string) => (await runExample(name)).trim().split('\n')

test('the service of examples/http serves its client, logs refusals, and knows a replay after a restart', async () => {
  const port = await freePort()
  const { path, start } = await exampleFolder(['orders', 'shop'], { PORT: String(port) })
  const server = start('http/server')
  await server.prints('listening')
  expect(await start('http/client').ended).toBe('{"ordered":"tea","by":"shop"}\n')

  const url = `http://127.0.0.1:${port}/orders`
  const order = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"item":"tea"}' }
  expect(await (await fetch(url, order)).text()).toBe('{"error":"unauthorized"}')
  await server.prints('refused: missing_signature')

  const shop = createSender({ id: 'shop', key: await loadSigningKey({ file: join(path, 'shop.key') }) })
  const { headers } = await signRequest(shop, new Request(url, order), { recipient: 'orders' })
  expect((await fetch(url, { ...order, headers, body: '{"item":"gold"}' })).status).toBe(401)
  await server.prints('refused: binding_mismatch')
  expect((await fetch(url, { ...order, headers })).status).toBe(200)

  await server.stop()
  const restarted = start('http/server')
  await restarted.prints('listening')
  expect((await fetch(url, { ...order, headers })).status).toBe(401)
  await restarted.prints('refused: replayed')
})

test('examples/http-streams.ts runs', async () => {
  expect(await linesOf('http-streams')).toEqual(['Hello', ', ', 'world'])
})
