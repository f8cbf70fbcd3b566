import express from 'express'
import { createReceiver, createSender } from 'sealwire'
import { expressMiddleware, verifiedRequest } from 'sealwire/http'
import { createSqliteReplayStore, loadSigningKey, loadVerificationKey } from 'sealwire/node'

const sender = createSender({ id: 'orders', key: await loadSigningKey({ file: 'orders.key' }) })
const keys = [{ ...(await loadVerificationKey({ file: 'shop.pub' })), sender: 'shop' }]
const receiver = createReceiver({ id: 'orders', keys, replayCache: createSqliteReplayStore('replay.db') })

express()
  .use(expressMiddleware({ sender, receiver, basePath: '/api' }))
  .post('/orders', (request, response) => response.send(`ordered by ${verifiedRequest(request).sender}`))
  .listen(3000, '127.0.0.1', (error) => console.log(error ?? 'listening'))
