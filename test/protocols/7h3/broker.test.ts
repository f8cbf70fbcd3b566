import { connect } from '@nats-io/transport-node'
import { spawn } from 'node:child_process'
import { signQueueMessage, verifyQueueMessage } from 'sealwire/7h3'
import { expect, onTestFinished, test, vi } from 'vitest'
import { findProgram, freePort } from '../../support/programs.js'
import { open, seal } from './peer.mjs'
import { TEXT, node } from './support.js'

const natsServer = findProgram('nats-server')

test.skipIf(!natsServer)('jobs cross NATS in both directions', async () => {
  const port = await freePort()
  const server = spawn(natsServer!, ['-a', '127.0.0.1', '-p', String(port)], { stdio: 'ignore' })
  onTestFinished(() => void server.kill('SIGKILL'))
  const nats = await vi.waitFor(() => connect({ servers: `127.0.0.1:${port}` }), { timeout: 60_000 })
  onTestFinished(() => nats.close())
  const ours = node()
  async function callback(_: unknown, message: any) {
    const result = await verifyQueueMessage(message.data, ours)
    message.respond(
      await signQueueMessage(result.ok ? result.payload : result.code, { ...ours, recipient: 'old' }),
    )
  }
  nats.subscribe('jobs', { callback: (error, message) => void callback(error, message) })

  const job = JSON.stringify({ envelope: seal(TEXT), payload: TEXT })
  for (const expected of [TEXT, 'replayed']) {
    const reply = await nats.request('jobs', job, { timeout: 30_000 })
    expect(open(reply.json<any>().envelope).content).toBe(expected)
  }
})
