// The service of docs/http.md. It needs orders.key and shop.pub in the current folder.
import express from 'express'
import { createReceiver, createSender } from 'sealwire'
import { expressMiddleware, verifiedRequest } from 'sealwire/http'
import { createSqliteReplayStore, loadSigningKey, loadVerificationKey } from 'sealwire/node'

const sender = createSender({ id: 'orders', key: await loadSigningKey({ file: 'orders.key' }) })
const receiver = createReceiver({
  id: 'orders',
  keys: [{ ...(await loadVerificationKey({ file: 'shop.pub' })), sender: 'shop' }],
  replayCache: createSqliteReplayStore('orders.db'), // remembers requests across restarts
  telemetry: ({ code, reason }) => code && console.warn(`refused: ${code}: ${reason}`),
})

const app = express()
app.use(expressMiddleware({ sender, receiver }))
app.post('/orders', express.json(), (request, response) => {
  response.json({ ordered: request.body.item, by: verifiedRequest(request).sender })
})
const port = Number(process.env.PORT ?? 3000)
app.listen(port, '127.0.0.1').on('listening', () => console.log('listening'))
