// The client of docs/http.md. It needs shop.key and orders.pub in the current folder.
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { createSignedFetch } from 'sealwire/http'
import { loadSigningKey, loadVerificationKey } from 'sealwire/node'

const signedFetch = createSignedFetch({
  recipient: 'orders',
  sender: createSender({ id: 'shop', key: await loadSigningKey({ file: 'shop.key' }) }),
  receiver: createReceiver({
    id: 'shop',
    keys: [{ ...(await loadVerificationKey({ file: 'orders.pub' })), sender: 'orders' }],
    replayCache: createMemoryReplayStore(), // enough here: a response fits only its own request
  }),
})

const response = await signedFetch(`http://127.0.0.1:${process.env.PORT ?? 3000}/orders`, {
  method: 'POST',
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify({ item: 'tea' }),
})
console.log(await response.text())
