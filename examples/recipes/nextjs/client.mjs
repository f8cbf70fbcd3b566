import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { createSignedFetch } from 'sealwire/http'
import { loadSigningKey, loadVerificationKey } from 'sealwire/node'

const sender = createSender({ id: 'shop', key: await loadSigningKey({ file: 'shop.key' }) })
const keys = [{ ...(await loadVerificationKey({ file: 'orders.pub' })), sender: 'orders' }]
const receiver = createReceiver({ id: 'shop', keys, replayCache: createMemoryReplayStore() })
const signedFetch = createSignedFetch({ sender, receiver, recipient: 'orders' })

const response = await signedFetch('http://127.0.0.1:3000/api/orders', { method: 'POST', body: 'tea' })
console.log(await response.json())
