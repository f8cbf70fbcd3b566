// A model's server that streams signed events, and the openai package reading them.
import express from 'express'
import { once } from 'node:events'
import type { AddressInfo } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import OpenAI from 'openai'
import {
  type Receiver,
  type Sender,
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateSecret,
} from 'sealwire'
import { createSignedFetch, expressMiddleware } from 'sealwire/http'

const key = { alg: 'HS256', keyId: 'k1', secret: generateSecret() } as const
const party = (id: string, peer: string): { sender: Sender; receiver: Receiver } => ({
  sender: createSender({ id, key }),
  receiver: createReceiver({ id, keys: [{ sender: peer, ...key }], replayCache: createMemoryReplayStore() }),
})

const app = express().use(expressMiddleware(party('model', 'agent')))
app.post('/chat/completions', async (_, response) => {
  response.type('text/event-stream')
  for (const content of ['Hello', ', ', 'world']) {
    response.write(`data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`)
    await sleep(20)
  }
  response.end('data: [DONE]\n\n')
})
const server = app.listen(0, '127.0.0.1')
await once(server, 'listening')
const baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`

const agent = party('agent', 'model')
const fetch = createSignedFetch({ ...agent, recipient: 'model', passErrorStatus: true })
const openai = new OpenAI({ baseURL, apiKey: 'unused', fetch })
const question = { model: 'local', messages: [{ role: 'user' as const, content: 'Greet the world' }] }
for await (const chunk of await openai.chat.completions.create({ ...question, stream: true }))
  console.log(chunk.choices[0]?.delta.content)
server.close()
