import { SealwireError } from '../../errors.js'
import type { Transport } from '../sdk-types.js'
import type { ServerProfile } from './eras.js'
import { Upstream } from './upstream.js'

export interface Connection {
  upstream: Upstream
  profile: ServerProfile
}

/** Keeps one server running: started on first use, and again on the first use after it died. */
export class SharedServer {
  readonly #createTransport: () => Transport
  readonly #timeoutMs: number
  readonly #onError: (error: unknown) => void
  #current: { upstream: Upstream; connection: Promise<Connection> } | undefined
  #isClosed = false

  constructor(createTransport: () => Transport, timeoutMs: number, onError: (error: unknown) => void) {
    this.#createTransport = createTransport
    this.#timeoutMs = timeoutMs
    this.#onError = onError
  }

  async connection(): Promise<Connection> {
    if (this.#isClosed) throw new SealwireError('closed', 'The gateway is closed')
    if (!this.#current) {
      const upstream: Upstream = new Upstream(this.#createTransport(), {
        timeoutMs: this.#timeoutMs,
        onError: this.#onError,
        onLost: () => {
          this.#forget(upstream)
          this.#onError(new SealwireError('closed', 'The MCP server has stopped'))
        },
      })
      this.#current = { upstream, connection: this.#open(upstream) }
    }
    return this.#current.connection
  }

  async close(): Promise<void> {
    this.#isClosed = true
    await this.#current?.upstream.close()
  }

  async #open(upstream: Upstream): Promise<Connection> {
    try {
      return { upstream, profile: await upstream.open() }
    } catch (error) {
      await upstream.close()
      this.#forget(upstream)
      throw error
    }
  }

  #forget(upstream: Upstream): void {
    if (this.#current?.upstream === upstream) this.#current = undefined
  }
}
