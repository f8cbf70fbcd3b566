import { createReceiver, createSender } from 'sealwire'
import { fetchHandler, verifiedRequest } from 'sealwire/http'
import { createSqliteReplayStore, loadSigningKey, loadVerificationKey } from 'sealwire/node'

const sender = createSender({ id: 'orders', key: await loadSigningKey({ file: 'orders.key' }) })
const keys = [{ ...(await loadVerificationKey({ file: 'shop.pub' })), sender: 'shop' }]
const receiver = createReceiver({ id: 'orders', keys, replayCache: createSqliteReplayStore('replay.db') })

export const POST = fetchHandler({ sender, receiver }, async (request) =>
  Response.json({ ordered: await request.text(), by: verifiedRequest(request).sender }),
)
