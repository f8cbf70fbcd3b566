import express from 'express'
import { setTimeout as sleep } from 'node:timers/promises'
import { createReceiver, createSender } from 'sealwire'
import { expressMiddleware, verifiedRequest } from 'sealwire/http'
import { createSqliteReplayStore, loadSigningKey, loadVerificationKey } from 'sealwire/node'

const sender = createSender({ id: 'model', key: await loadSigningKey({ file: 'model.key' }) })
const keys = [{ ...(await loadVerificationKey({ file: 'agent.pub' })), sender: 'agent' }]
const receiver = createReceiver({ id: 'model', keys, replayCache: createSqliteReplayStore('replay.db') })

const app = express().use(expressMiddleware({ sender, receiver }))
app.post('/v1/chat/completions', async (request, response) => {
  response.type('text/event-stream')
  for (const content of ['Hello', verifiedRequest(request).sender]) {
    response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta: { content } }] })}\n\n`)
    await sleep(200)
  }
  response.end('data: [DONE]\n\n')
})
app.listen(3000, '127.0.0.1', (error) => console.log(error ?? 'listening'))
