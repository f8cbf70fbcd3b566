// Passes messages between a client on stdio and the gateway, each as it was written.
import { once, setMaxListeners } from 'node:events'
import type { Readable, Writable } from 'node:stream'
import { withDeadline } from '../../../internal/deadline.js'
import { Members, onOneLine } from '../../../internal/json-members.js'
import { parseJson } from '../../../internal/json.js'
import { type ErrorHook, isRecord } from '../../../internal/options.js'
import { SerialQueue } from '../../../internal/serial-queue.js'
import { fail, responseText } from '../../../mcp/gateway/answer.js'
import { SUBSCRIPTION_KEY } from '../../../mcp/gateway/upstream.js'
import {
  type Call,
  INVALID_REQUEST,
  PARSE_ERROR,
  cancelledId,
  isCall,
  isMessage,
  isRequest,
} from '../../../mcp/json-rpc.js'
import type { RequestId } from '../../../mcp/sdk-types.js'
import { LISTENING, OWN_PREFIX, createSessionId, messageIdIn } from '../../../mcp/sessions.js'
import { createSender } from '../../../messaging/sender.js'
import { nodeCrypto } from '../../../platform/node/node-crypto.js'
import { LARGEST_REQUEST_BYTES } from '../../config.js'
import type { ConnectOptions } from '../../types.js'
import { readMessageLines } from '../message-lines.js'
import { Calls, type WrittenRequest, errorFor } from './calls.js'
import { Channel, type ChannelParts, type Written } from './channel.js'
import { keepCredentials } from './credentials.js'
import { Session, errorIn } from './session.js'

interface OpenRequest {
  stop: AbortController
  /** Set once it has been signed. */
  messageId?: string
  isCancelled?: true
  done: Promise<void>
}

/** How long open calls may go on after the client's input has ended. Its SDK sends SIGTERM after two seconds. */
const LAST_ANSWERS_MS = 1000
/** Past this many messages that wait for their turn, the client's output is left unread. */
const MAX_WAITING = 256

class Bridge {
  readonly #input: Readable
  readonly #output: Writable
  readonly #onError: ErrorHook
  readonly #sessionId: string
  readonly #calls: Calls
  readonly #session: Session
  /** What follows `initialize` or a notification waits for it, since requests over HTTP overtake each other. */
  readonly #turns: SerialQueue
  readonly #open = new Map<RequestId | undefined, OpenRequest>()
  readonly #leaving = new AbortController()
  #draining: Promise<unknown> | undefined

  constructor(parts: ChannelParts, input: Readable, output: Writable) {
    this.#input = input
    this.#output = output
    this.#onError = parts.onError
    this.#sessionId = parts.sessionId
    this.#turns = new SerialQueue(parts.onError)
    this.#calls = new Calls(
      new Channel(parts),
      parts.sessionId,
      (written) => this.#fromGateway(written),
      parts.onError,
    )
    this.#session = new Session(this.#calls)
    setMaxListeners(0, this.#leaving.signal)
  }

  /** Resolves when the client has left. */
  async run(signal: AbortSignal | undefined): Promise<void> {
    const read = readMessageLines(LARGEST_REQUEST_BYTES, {
      onText: (text) => this.#fromClient(text),
      onOversized: (id, isCall) => {
        const problem = `A message exceeds ${LARGEST_REQUEST_BYTES} bytes, the most that a gateway's maxBytes allows`
        this.#onError(new Error(problem))
        if (isCall && id !== undefined) this.#refuse(JSON.stringify(id), INVALID_REQUEST, problem)
        else if (id !== undefined) this.#fromClient(errorFor(id, problem).text)
      },
    })
    await new Promise((left) => {
      this.#input.on('data', read).once('end', left).once('close', left).on('error', left)
      this.#output.on('error', left)
      signal?.addEventListener('abort', left)
      if (signal?.aborted) left(undefined)
    })
    read(undefined)
    this.#input.off('data', read).pause()
    const answered = this.#turns.run(() => Promise.all([...this.#open.values()].map(({ done }) => done)))
    if (!signal?.aborted) await withDeadline(answered, LAST_ANSWERS_MS, 'Answering').catch(() => {})
    this.#turns.stop()
    for (const { stop } of this.#open.values()) stop.abort()
    this.#leaving.abort()
    await this.#session.end()
  }

  #fromClient(text: string): void {
    const message = parseJson(text)
    if (message === undefined) return this.#refuse('null', PARSE_ERROR, 'Parse error')
    if (Array.isArray(message)) return this.#refuse('null', INVALID_REQUEST, 'The gateway takes no batches')
    if (!isMessage(message) || (isCall(message) && message.method.startsWith(OWN_PREFIX))) {
      const id = isRecord(message) && 'method' in message ? Members.of(text).get('id') : undefined
      this.#onError(new Error('The client wrote a line that is not valid MCP'))
      return id === undefined ? undefined : this.#refuse(id, INVALID_REQUEST, 'Invalid Request')
    }
    if (isRequest(message)) return this.#request({ message, text })
    const cancelled = isCall(message) ? cancelledId(message) : undefined
    if (cancelled !== undefined) return this.#cancel({ message, text }, cancelled)
    // A server may be waiting for a response while a turn waits for that server.
    if (isCall(message)) this.#inTurn(() => this.#tell({ message, text }))
    else void this.#tell({ message, text })
  }

  #inTurn(step: () => unknown): void {
    if (this.#turns.length > MAX_WAITING) this.#input.pause()
    this.#turns.add(async () => {
      if (this.#turns.length === 1 && this.#input.listenerCount('data') > 0) this.#input.resume()
      await this.#session.ensure()
      await step()
    })
  }

  #request(request: WrittenRequest): void {
    const { id, method } = request.message
    let finish!: () => void
    const open: OpenRequest = {
      stop: new AbortController(),
      done: new Promise((resolve) => (finish = resolve)),
    }
    this.#open.set(id, open)
    this.#inTurn(() => {
      void this.#forward(request, open)
        .catch(this.#onError)
        .finally(() => {
          if (this.#open.get(id) === open) this.#open.delete(id)
          finish()
        })
      return method === 'initialize' && open.done
    })
  }

  async #forward(request: WrittenRequest, open: OpenRequest): Promise<void> {
    const session = this.#session
    const ask = async (): Promise<Written | undefined> =>
      open.isCancelled
        ? undefined
        : this.#calls.ask(request, open.stop.signal, (open.messageId = messageIdIn(this.#sessionId)))
    const lacksSession = (answer: Written | undefined): boolean => {
      const data = errorIn(answer)?.data
      return isRecord(data) && data.denied === 'no_session' && data.sessionId === this.#sessionId
    }
    const stream = session.current
    let answer = await ask()
    // The gateway has signed that the call did not run, so it is safe to send again.
    if (lacksSession(answer)) {
      session.reopen(stream)
      await session.ensure()
      answer = session.refusal ? errorFor(request.message.id, session.refusal) : await ask()
    }
    if (!answer || open.isCancelled) return
    if (!errorIn(answer)) session.remember(request)
    await this.#write(answer.text)
  }

  #cancel(written: Written, id: RequestId): void {
    const open = this.#open.get(id)
    if (!open) return
    open.isCancelled = true
    // Behind a load balancer the cancellation may reach another gateway, so the call's own stream is dropped too.
    if (open.messageId) void this.#tell(written, open.messageId).then(() => open.stop.abort())
  }

  async #tell(written: Written, correlationId?: string): Promise<void> {
    const problem = await this.#calls.tell(written, this.#leaving.signal, correlationId)
    if (!problem || this.#leaving.signal.aborted) return
    this.#onError(new Error(problem))
    // Or the server would go on waiting for this response.
    if (!isCall(written.message))
      await this.#calls.tell(errorFor(written.message.id, problem), this.#leaving.signal)
  }

  #fromGateway({ message, text }: Written): unknown {
    const { method, params } = message as Call
    if (method === LISTENING) return this.#session.noteListening(params)
    // From 2026-07-28, a client hears only of the changes that it has asked for.
    const isUnasked = method.endsWith('/list_changed') && params?._meta?.[SUBSCRIPTION_KEY] === undefined
    return isUnasked && !this.#session.isInitialized ? undefined : this.#write(text)
  }

  /** `id` is JSON. */
  #refuse(id: string, code: number, message: string): void {
    void this.#write(responseText(id, fail(code, message)))
  }

  /** Resolves when the client can take more. */
  #write(text: string): Promise<unknown> | undefined {
    if (this.#output.write(`${onOneLine(text)}\n`)) return undefined
    return (this.#draining ??= once(this.#output, 'drain')
      .catch(() => {})
      .finally(() => (this.#draining = undefined)))
  }
}

export async function connect(url: URL, options: ConnectOptions & { onError: ErrorHook }): Promise<void> {
  const { id, key, signal, onError } = options
  const sender = createSender({ id, key, crypto: nodeCrypto })
  const credentials = await keepCredentials(options, onError)
  const parts = { url, sender, credentials, onError, sessionId: createSessionId() }
  await new Bridge(parts, process.stdin, process.stdout).run(signal)
}
