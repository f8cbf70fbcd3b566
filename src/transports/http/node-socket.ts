// A handler starts later than Node would start it, and its response leaves later. The connection may close in between.
import type { EventEmitter } from 'node:events'
import type { NodeRequest, NodeResponse } from '../../internal/http/node-types.js'

const MAX_DESTROY_DELAY_MS = 1000

type Close = (...args: unknown[]) => unknown
type CloseName = 'end' | 'close' | 'destroy'
interface Closable extends EventEmitter, Record<CloseName, Close> {
  readonly destroyed?: boolean
  readonly closed?: boolean
  readonly writableFinished?: boolean
  /** A pipelined response has none until its turn. */
  readonly socket?: Closable | null
  readonly session?: { readonly destroyed: boolean }
}

const closable = (value: unknown): Closable => value as Closable

/** HTTP/2's `socket` only stands for this stream. */
function http2StreamOf(request: NodeRequest): Closable | undefined {
  const { httpVersionMajor, stream } = request as { httpVersionMajor?: number; stream?: Closable }
  return httpVersionMajor === 2 ? stream : undefined
}

const connectionOf = (request: NodeRequest): Closable | undefined =>
  http2StreamOf(request) ?? closable(request.socket)

export const isDisconnected = (request: NodeRequest): boolean => connectionOf(request)?.destroyed === true

function callCloseListener(this: EventEmitter, event: unknown, listener: () => void): void {
  if (event !== 'close') return
  queueMicrotask(() => {
    if (!this.listeners(event).includes(listener)) return
    // The real event may be still to come.
    this.off(event, listener)
    listener.call(this)
  })
}

/** If the client left during the check, the handler's `close` listeners are called as it adds them. */
export function repeatMissedClose(request: NodeRequest, response: NodeResponse): void {
  if (!isDisconnected(request)) return
  for (const emitter of [request, response, connectionOf(request)].map(closable))
    emitter.off('newListener', callCloseListener).on('newListener', callCloseListener)
}

/** Calls of closing methods, kept until `release`. A call that gives an error goes through at once. */
class HeldCalls {
  #isReleased = false
  #timer: ReturnType<typeof setTimeout> | undefined
  readonly #replaced: [target: Closable, name: CloseName, close: Close, closeLater: Close][] = []
  readonly #calls: (() => void)[] = []

  /** Node calls the same methods to tidy up. `isOver` lets those calls through. */
  hold(target: Closable, name: CloseName, isOver?: () => boolean): void {
    const close = target[name]
    const closeLater: Close = (...args) => {
      if (this.#isReleased || (name !== 'end' && args[0]) || isOver?.()) return close.apply(target, args)
      if (name === 'destroy') this.#timer ??= setTimeout(() => this.release(), MAX_DESTROY_DELAY_MS)
      this.#calls.push(() => close.apply(target, args))
      return target
    }
    this.#replaced.push([target, name, close, closeLater])
    target[name] = closeLater
  }

  release(): void {
    this.#isReleased = true
    clearTimeout(this.#timer)
    for (const [target, name, close, closeLater] of this.#replaced.splice(0))
      if (target[name] === closeLater) target[name] = close
    for (const call of this.#calls.splice(0)) call()
  }
}

/** Node writes a response within `end`, so handlers and frameworks may close right after. This makes that wait. */
export class DelayedClosing {
  readonly #untilSent = new HeldCalls()
  /** Node ends an HTTP/2 response through the same method. */
  readonly #untilEnded: HeldCalls | undefined
  readonly #output: Closable

  constructor(request: NodeRequest, response: NodeResponse) {
    const held = this.#untilSent
    const stream = http2StreamOf(request)
    const output = (this.#output = stream ?? closable(response))
    held.hold(closable(response), 'destroy')
    if (stream) {
      const isOver = (): boolean => stream.closed || stream.session?.destroyed !== false
      held.hold(stream, 'close', isOver)
      held.hold(stream, 'destroy', isOver)
      this.#untilEnded = new HeldCalls()
      this.#untilEnded.hold(stream, 'end', isOver)
    } else if (output.socket) {
      held.hold(output.socket, 'end')
      held.hold(output.socket, 'destroy')
      if (!request.readableEnded) held.hold(closable(request), 'destroy', () => request.readableEnded)
    }
  }

  /** Call it after the real `end`. Middleware that was mounted earlier may hold the response for longer. */
  allowOnceSent(): void {
    this.#untilEnded?.release()
    if (this.#output.writableFinished) this.#untilSent.release()
    else this.#output.on('finish', () => this.#untilSent.release())
  }

  allow(): void {
    this.#untilEnded?.release()
    this.#untilSent.release()
  }
}
