// 7h3's WebSocket binding: each text frame is an envelope, whose `correlationId` counts from 1.
import { type Envelope, type Receiver, refuseOneWayEncryption } from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import { requireDuration } from '../../internal/deadline.js'
import { optionChecker } from '../../internal/option-names.js'
import { type ErrorHook, requireErrorHook, requireFunction, requireInteger } from '../../internal/options.js'
import { SerialQueue } from '../../internal/serial-queue.js'
import { type WebSocketLike, adoptSocket, whenOpen } from '../../internal/socket.js'
import { FrameReader } from './frame-reader.js'
import {
  SIGN_OPTIONS,
  type SignOptions,
  VERIFY_OPTIONS,
  contentOf,
  optionalId,
  payloadOf,
  requireEd25519,
  signEd25519,
  ttlFor,
} from './plain.js'

/** @inline */
type MessageHandler = (payload: unknown, envelope: Envelope) => unknown
/**
 * `raw` is unverified. It is empty if the socket is closed for a limit.
 *
 * @inline
 */
type FailureHandler = (error: SealwireError, raw: string) => unknown

/** What `wrapWebSocket` takes. */
export interface WebSocketOptions extends SignOptions {
  receiver: Receiver
  /** Who is at the other end. Default: whoever signs the first frame. */
  recipient?: string
  /** Hears of each frame that is refused. */
  onVerifyFail?: FailureHandler
  /** Gets what a handler throws. Default `console.error`. */
  onError?: ErrorHook
  /** How long a frame waits for those before it. Default one second. */
  reorderMs?: number
  /** How much may wait to be verified, or to be sent. Default 16 MiB. */
  maxBacklogBytes?: number
}

/** A WebSocket whose frames are signed and verified in 7h3's way. */
export interface ProtectedWebSocket {
  /** Frames leave in the order of the calls. It waits for the socket to open. */
  send(payload: unknown): Promise<void>
  /** Handlers are called in the frames' order, and are not awaited. */
  onMessage(handler: MessageHandler): void
  onVerifyFail(handler: FailureHandler): void
  /** How many frames have been sent. */
  readonly seq: number
}

const checkOptions = /* @__PURE__ */ optionChecker<WebSocketOptions>({
  ...SIGN_OPTIONS,
  receiver: VERIFY_OPTIONS.receiver,
  onVerifyFail: ['onRefused', 'onReject'],
  onError: [],
  reorderMs: [],
  maxBacklogBytes: ['backlogBytes'],
})

/**
 * Signs and verifies a socket's frames, as 7h3's WebSocket binding does. It takes a `ws` socket or a standard one,
 * and needs an Ed25519 key.
 *
 * @example
 * ```ts
 * import { wrapWebSocket } from 'sealwire/7h3'
 *
 * const signed = wrapWebSocket(socket, { sender, receiver, recipient: 'worker' })
 * signed.onMessage((payload) => console.log(payload))
 * await signed.send({ report: 7 })
 * ```
 */
export function wrapWebSocket(
  given: Pick<WebSocketLike, 'send' | 'addEventListener'>,
  options: WebSocketOptions,
): ProtectedWebSocket {
  checkOptions(options)
  const ttlMs = ttlFor(options, 30_000)
  const { sender, receiver, onVerifyFail, reorderMs = 1000, maxBacklogBytes = 16 * 1_048_576 } = options
  refuseOneWayEncryption('WebSocket', options)
  requireEd25519(sender)
  const onError = requireErrorHook(options.onError)
  const socket = adoptSocket(given as WebSocketLike)
  const messageHandlers: MessageHandler[] = []
  const failureHandlers = onVerifyFail === undefined ? [] : [requireFunction('onVerifyFail', onVerifyFail)]

  function callEach<Values extends unknown[]>(
    handlers: ((...values: Values) => unknown)[],
    ...values: Values
  ): void {
    for (const handler of handlers) new Promise((resolve) => resolve(handler(...values))).catch(onError)
  }

  const reader = new FrameReader({
    socket,
    receiver,
    peer: optionalId('recipient', options.recipient),
    reorderMs: requireDuration('reorderMs', reorderMs),
    maxBacklogBytes: requireInteger('maxBacklogBytes', maxBacklogBytes, { unit: 'bytes' }),
    onAccepted: (envelope) => callEach(messageHandlers, payloadOf(envelope.body.content), envelope),
    onRefused: (error, raw) => callEach(failureHandlers, error, raw),
    onError,
  })
  const sends = new SerialQueue(onError)
  let seq = 0

  // A send that fails takes no number, so it leaves no gap.
  async function sendNext(content: string): Promise<void> {
    if (socket.readyState !== undefined) await whenOpen(socket)
    if ((socket.bufferedAmount ?? 0) > maxBacklogBytes)
      throw new SealwireError('busy', `The peer has yet to read over ${maxBacklogBytes} bytes`)
    const correlationId = String(seq + 1)
    socket.send(
      await signEd25519(sender, { intent: 'TASK', content, recipient: reader.peer, correlationId, ttlMs }),
    )
    seq++
  }

  return {
    async send(payload) {
      const content = contentOf(payload)
      await sends.run(() => sendNext(content))
    },
    onMessage: (handler) => void messageHandlers.push(requireFunction('handler', handler)),
    onVerifyFail: (handler) => void failureHandlers.push(requireFunction('handler', handler)),
    get seq() {
      return seq
    },
  }
}
