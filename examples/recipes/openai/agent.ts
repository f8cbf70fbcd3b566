import OpenAI from 'openai'
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { createSignedFetch } from 'sealwire/http'
import { loadSigningKey, loadVerificationKey } from 'sealwire/node'

const sender = createSender({ id: 'agent', key: await loadSigningKey({ file: 'agent.key' }) })
const keys = [{ ...(await loadVerificationKey({ file: 'model.pub' })), sender: 'model' }]
const receiver = createReceiver({ id: 'agent', keys, replayCache: createMemoryReplayStore() })
const fetch = createSignedFetch({ sender, receiver, recipient: 'model', passErrorStatus: true })

const openai = new OpenAI({ baseURL: 'http://127.0.0.1:3000/v1', apiKey: 'unused', fetch })
const messages = [{ role: 'user' as const, content: 'Greet me' }]
for await (const chunk of await openai.chat.completions.create({ model: 'local', messages, stream: true }))
  console.log(chunk.choices[0]?.delta.content)
