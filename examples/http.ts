// An Express service that takes only signed requests, and a client that takes only its signed answers.
import express from 'express'
import { once } from 'node:events'
import type { AddressInfo } from 'node:net'
import {
  type Receiver,
  type Sender,
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateKeyPair,
} from 'sealwire'
import { createSignedFetch, expressMiddleware, signRequest, verifiedRequest } from 'sealwire/http'

const pairs = { shop: await generateKeyPair(), orders: await generateKeyPair() }
type Name = keyof typeof pairs

function party(id: Name, peer: Name): { sender: Sender; receiver: Receiver } {
  const keys = [{ sender: peer, alg: 'ED25519', keyId: 'k1', publicKey: pairs[peer].publicKey }] as const
  return {
    sender: createSender({ id, key: { alg: 'ED25519', keyId: 'k1', privateKey: pairs[id].privateKey } }),
    // The memory store guards one process, and forgets on restart.
    receiver: createReceiver({ id, keys, replayCache: createMemoryReplayStore() }),
  }
}

const orders = party('orders', 'shop')
const app = express()
app.use(expressMiddleware({ receiver: orders.receiver, sender: orders.sender }))
app.post('/orders', express.json(), (request, response) => {
  response.json({ ordered: request.body.item, by: verifiedRequest(request).sender })
})
app.delete('/orders', expressMiddleware({ ...orders, allowedSenders: ['operator'] }), (_, response) => {
  response.sendStatus(204)
})

const server = app.listen(0, '127.0.0.1')
await once(server, 'listening')
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/orders`
const order = { method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"item":"tea"}' }

const shop = party('shop', 'orders')
const signedFetch = createSignedFetch({ sender: shop.sender, receiver: shop.receiver, recipient: 'orders' })
const response = await signedFetch(url, order)
console.log('signed:', await response.text())
console.log('not allowed:', (await signedFetch(url, { method: 'DELETE' })).status)

const { headers } = await signRequest(shop.sender, new Request(url, order), { recipient: 'orders' })
console.log('unsigned:', (await fetch(url, order)).status)
console.log('another body:', (await fetch(url, { ...order, headers, body: '{"item":"gold"}' })).status)
console.log('genuine:', (await fetch(url, { ...order, headers })).status)
console.log('replayed:', (await fetch(url, { ...order, headers })).status)
server.close()
