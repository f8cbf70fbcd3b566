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

export const isDisconnected = (request: NodeRequest): boolean =>
  (http2StreamOf(request) ?? closable(request.socket))?.destroyed === true

/** Calls of closing methods, kept until `release`. */
class HeldCalls {
  #isReleased = false
  #timer: ReturnType<typeof setTimeout> | undefined
  readonly #replaced: [target: Closable, name: CloseName, close: Close, closeLater: Close][] = []
  readonly #calls: (() => void)[] = []

  /** Node calls the same methods when a connection breaks or is done with. `isUrgent` lets those calls through. */
  hold(target: Closable, name: CloseName, isUrgent?: (error: unknown) => boolean): void {
    const close = target[name]
    const closeLater: Close = (...args) => {
      if (this.#isReleased || isUrgent?.(args[0])) return close.apply(target, args)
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
      const isBroken = (error: unknown): boolean => !!error || isOver()
      held.hold(stream, 'close', isBroken)
      held.hold(stream, 'destroy', isBroken)
      this.#untilEnded = new HeldCalls()
      this.#untilEnded.hold(stream, 'end', isOver)
    } else if (output.socket) {
      held.hold(output.socket, 'end')
      held.hold(output.socket, 'destroy', Boolean)
      if (!request.readableEnded)
        held.hold(closable(request), 'destroy', () => request.readableEnded || isDisconnected(request))
    }
  }

  /** Call it after the real `end`. Middleware that was mounted earlier may hold the response for longer. */
  allowOnceSent(): void {
    this.#untilEnded?.release()
    if (this.#output.writableFinished) this.#untilSent.release()
    // First, since Node then takes the socket from the response, whose `destroy` would no longer close it.
    else this.#output.prependListener('finish', () => this.#untilSent.release())
  }

  allow(): void {
    this.#untilEnded?.release()
    this.#untilSent.release()
  }
}
