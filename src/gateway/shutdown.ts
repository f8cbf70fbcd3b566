import type { ErrorHook } from '../internal/options.js'

/** Collects what a service opens, and closes it all when the service stops. */
export class Shutdown {
  /** Resolves with the reason of the first `request`. */
  readonly requested: Promise<unknown>
  /** Asks for the service to stop. */
  readonly request: (reason?: unknown) => void
  readonly #closers: (() => unknown)[] = []
  readonly #onError: ErrorHook

  constructor(signal: AbortSignal | undefined, onError: ErrorHook) {
    let request!: (reason?: unknown) => void
    this.requested = new Promise((resolve) => (request = resolve))
    this.request = request
    this.#onError = onError
    const onAbort = (): void => request(signal?.reason)
    if (signal?.aborted) onAbort()
    signal?.addEventListener('abort', onAbort)
    this.add(() => signal?.removeEventListener('abort', onAbort))
  }

  add(close: () => unknown): void {
    this.#closers.push(close)
  }

  /** If `opening` fails, closes what it has opened so far. */
  async closeOnFailure<T>(opening: Promise<T>): Promise<T> {
    try {
      return await opening
    } catch (error) {
      await this.closeAll().catch(this.#onError)
      throw error
    }
  }

  /** Call it once everything is open. From then on, a request closes it all. */
  controls(): { closed: Promise<void>; close(): Promise<void> } {
    const closed = this.requested.then(() => this.closeAll())
    const close = (): Promise<void> => {
      this.request()
      return closed
    }
    return { closed, close }
  }

  /** Closes everything, newest first, even if some of it fails. It throws the last error, and reports the others. */
  async closeAll(): Promise<void> {
    const errors: unknown[] = []
    for (const close of this.#closers.splice(0).reverse()) {
      try {
        await close()
      } catch (error) {
        errors.push(error)
      }
    }
    for (const error of errors.slice(0, -1)) this.#onError(error)
    if (errors.length > 0) throw errors.at(-1)
  }
}
