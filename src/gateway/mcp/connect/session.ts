// Keeps a session open at the gateway. If the gateway has lost it, this tells the new one what the client told the old.
import { backgroundTimer, withDeadline } from '../../../internal/deadline.js'
import { Members } from '../../../internal/json-members.js'
import { METHOD_NOT_FOUND, type RpcError } from '../../../mcp/json-rpc.js'
import type { JSONRPCRequest } from '../../../mcp/sdk-types.js'
import { END, LISTEN } from '../../../mcp/sessions.js'
import { HUNG_UP } from './advice.js'
import type { Calls, WrittenRequest } from './calls.js'
import type { Written } from './channel.js'

const FIRST_RETRY_MS = 1000
const LONGEST_RETRY_MS = 15_000
const GOODBYE_MS = 1000
/** A proxy that buffers would hold the stream's first notification back for ever. */
const OPENING_MS = 3000

const written = <Message>(message: Message): { message: Message; text: string } => ({
  message,
  text: JSON.stringify(message),
})

export const errorIn = (answer: Written | undefined): RpcError | undefined =>
  answer && 'error' in answer.message ? answer.message.error : undefined

export class Session {
  /** Why the session could not be opened, the last time that was tried. */
  refusal: RpcError | undefined
  readonly #calls: Calls
  /** The client's requests whose effect lasts, in order. */
  readonly #history = new Map<string, WrittenRequest>()
  /** While the stream is open, or being opened. */
  #stream: { stop: AbortController; ready: Promise<void>; opened(isNew: boolean): void } | undefined
  #isIsolated = false
  #retryAtMs = 0
  #retryMs = FIRST_RETRY_MS
  #ownIds = 0

  constructor(calls: Calls) {
    this.#calls = calls
  }

  /** Whether the client has shaken hands, and so takes notifications unasked. */
  get isInitialized(): boolean {
    return this.#history.has('initialize')
  }

  /** Resolves when the session is open, or cannot be for now. */
  async ensure(): Promise<void> {
    if (!this.#stream && Date.now() >= this.#retryAtMs) this.#open()
    await this.#stream?.ready
  }

  /** The gateway says that it has no stream of ours. `seen` is what `current` gave before that request. */
  reopen(seen: unknown): void {
    if (!this.#stream || this.#stream === seen) this.#open()
  }

  get current(): unknown {
    return this.#stream
  }

  /** Takes the first notification on the stream. */
  noteListening(params: JSONRPCRequest['params']): void {
    this.#isIsolated = params?.isIsolated === true
    this.#retryMs = FIRST_RETRY_MS
    this.refusal = undefined
    this.#stream?.opened(params?.isNew === true)
  }

  /** Takes a request that has succeeded. */
  remember(request: WrittenRequest): void {
    const { method, params } = request.message
    if (method === 'initialize') this.#history.clear()
    if (method === 'initialize' || method === 'logging/setLevel') this.#history.set(method, request)
    else if (method === 'resources/subscribe') this.#history.set(` ${params?.uri}`, request)
    else if (method === 'resources/unsubscribe') this.#history.delete(` ${params?.uri}`)
  }

  async end(): Promise<void> {
    this.#retryAtMs = Infinity
    const stop = new AbortController()
    if (this.#isIsolated) {
      const goodbye = this.#calls.tell(written({ jsonrpc: '2.0', method: END } as const), stop.signal)
      await withDeadline(goodbye, GOODBYE_MS, 'Ending').catch(() => stop.abort())
    }
    this.#stream?.stop.abort()
  }

  #open(): void {
    const old = this.#stream
    const line = this.#calls.startLine(old && (() => old.stop.abort()))
    const stop = new AbortController()
    let isReady!: (replaying?: Promise<void>) => void
    const stream = (this.#stream = {
      stop,
      ready: new Promise<void>((resolve) => (isReady = resolve)),
      opened: (isNew: boolean) => isReady(isNew ? this.#replay(stop.signal) : undefined),
    })
    const listen = written({ jsonrpc: '2.0', id: this.#ownId(), method: LISTEN } as const)
    void this.#calls.ask(listen, stop.signal).then((answer) => {
      this.#calls.endLine(line, errorIn(answer) ?? HUNG_UP)
      if (this.#stream === stream) this.#noteEnd(errorIn(answer))
      stop.abort()
      isReady()
    })
    backgroundTimer(isReady, OPENING_MS)
  }

  #noteEnd(error: RpcError | undefined): void {
    this.#stream = undefined
    this.refusal = error
    // A gateway of 0.1.0 knows no sessions.
    if (error?.code === METHOD_NOT_FOUND) this.#retryAtMs = Infinity
    // An idle session was ended to free its servers, so the client's next message opens the next.
    if (this.#retryAtMs === Infinity || (!error && this.#isIsolated)) return
    this.#retryAtMs = Date.now() + this.#retryMs / 2
    backgroundTimer(() => void this.ensure(), this.#retryMs)
    this.#retryMs = Math.min(2 * this.#retryMs, LONGEST_RETRY_MS)
  }

  async #replay(signal: AbortSignal): Promise<void> {
    for (const { message, text } of [...this.#history.values()]) {
      const id = this.#ownId()
      await this.#calls.ask(
        { message: { ...message, id }, text: String(Members.of(text).put('id', id)) },
        signal,
      )
    }
  }

  #ownId(): string {
    return `sealwire-${++this.#ownIds}`
  }
}
