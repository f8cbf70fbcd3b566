import express from 'express'
import { createSqliteReplayStore } from 'sealwire/node'
import { createWebhookVerifier } from 'sealwire/webhook'

const secret = process.env.STRIPE_WEBHOOK_SECRET!
const replayCache = createSqliteReplayStore('replay.db')
const verifier = createWebhookVerifier({ scheme: 'stripe', name: 'payments', secret, replayCache })
const onEvent = verifier.nodeHandler(({ id, body }) => {
  const event = JSON.parse(new TextDecoder().decode(body))
  console.log(`handled ${id}: ${event.type}`)
})

const app = express()
app.post('/stripe', onEvent) // before any body parser, since Stripe signs the raw bytes
app.use(express.json())
app.listen(3000, '127.0.0.1', (error) => console.log(error ?? 'listening'))
