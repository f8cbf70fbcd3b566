// A webhook endpoint whose handler fails once. The retry is handled, and a further copy is only acknowledged.
import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { createMemoryReplayStore } from 'sealwire'
import { createWebhookSigner, createWebhookVerifier, generateWebhookSecret } from 'sealwire/webhook'

const secret = generateWebhookSecret()
let isDatabaseUp = false

function recordPayment(id: string, payment: { total: number }): void {
  if (!isDatabaseUp) throw new Error('the database is down')
  console.log(`recorded ${id}: ${payment.total}`)
}

// The memory store guards one process, and forgets on restart.
const replayCache = createMemoryReplayStore()
const onError = (error: unknown): void => console.log(String(error))

const verifier = createWebhookVerifier({ name: 'payments', secret, replayCache, onError })
const server = createServer(
  verifier.nodeHandler(({ id, body }) => recordPayment(id, JSON.parse(new TextDecoder().decode(body)))),
)

await once(server.listen(0, '127.0.0.1'), 'listening')
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`
const signer = createWebhookSigner({ secret })

async function deliver(): Promise<number> {
  const body = '{"total":42}'
  const headers = await signer.sign({ id: 'evt_1', body })
  return (await fetch(url, { method: 'POST', headers, body })).status
}

console.log('first attempt:', await deliver())
isDatabaseUp = true
console.log('retry:', await deliver())
console.log('duplicate:', await deliver())
server.close()
