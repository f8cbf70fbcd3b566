import {
  verifyGrpcCall,
  verifyQueueMessage,
  verifyResponse,
  wrapMcpServer,
  wrapWebSocket,
} from 'sealwire/7h3'
import { withDeadline } from '../../src/internal/deadline.js'
import { type Kinds, type Setup, receiverOf, senderOf } from '../setup.js'

interface ResponseCase {
  body: string
  headers: Record<string, string>
  correlationId?: string
}

export const peerKinds: Kinds = {
  async '7h3-response'({ body, headers, correlationId }: ResponseCase, setup: Setup) {
    const result = await verifyResponse(body, headers, {
      receiver: receiverOf(setup, 'planner'),
      correlationId,
    })
    return result.ok ? { sender: result.envelope.header.sender } : { error: result.code }
  },

  async '7h3-grpc'({ metadata }: { metadata: Record<string, string> }, setup: Setup) {
    const result = await verifyGrpcCall(metadata, { receiver: receiverOf(setup, 'worker') })
    return result.ok ? { sender: result.envelope.header.sender } : { error: result.rejection.code }
  },

  async '7h3-queue'({ text }: { text: string }, setup: Setup) {
    const result = await verifyQueueMessage(text, { receiver: receiverOf(setup, 'worker') })
    return result.ok ? { payload: result.payload } : { error: result.code }
  },

  '7h3-websocket'({ frames }: { frames: string[] }, setup: Setup) {
    const judged = new Promise((resolve) => {
      const outcomes: object[] = []
      const note = (outcome: object): unknown =>
        outcomes.push(outcome) === frames.length && resolve({ outcomes })
      const socket = Object.assign(new EventTarget(), { send() {} })
      wrapWebSocket(socket as never, {
        sender: senderOf(setup, 'worker', 'ED25519'),
        receiver: receiverOf(setup, 'worker'),
        reorderMs: 1,
        onVerifyFail: ({ code }) => note({ error: code }),
      }).onMessage((payload) => note({ payload }))
      for (const data of frames) socket.dispatchEvent(new MessageEvent('message', { data }))
    })
    // This also keeps the process alive, which the wait for a missing frame does not.
    return withDeadline(judged, 30_000, 'Judging the frames')
  },

  async '7h3-mcp'({ text }: { text: string }, setup: Setup) {
    const parties = { sender: senderOf(setup, 'worker'), receiver: receiverOf(setup, 'worker') }
    const handle = wrapMcpServer(({ id = null, params }) => ({ jsonrpc: '2.0', id, result: params }), parties)
    const wire = await handle(text)
    if (wire === undefined) return { intent: null }
    const { i: intent, cid: correlationId = null, c } = JSON.parse(wire as string)
    const { result, error } = JSON.parse(c)
    return { intent, correlationId, ...(error ? { errorCode: error.code } : { result }) }
  },
}
