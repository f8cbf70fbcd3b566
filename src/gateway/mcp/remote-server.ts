// An MCP server behind a URL, of either era.
import type { IncomingMessage } from 'node:http'
import { SealwireError } from '../../errors.js'
import { sleep } from '../../internal/deadline.js'
import { Members } from '../../internal/json-members.js'
import { parseJson } from '../../internal/json.js'
import { isRecord } from '../../internal/options.js'
import { VERSION_HEADER } from '../../mcp/gateway/headers.js'
import {
  type Routing,
  type ServerEvents,
  type TextTransport,
  Undelivered,
} from '../../mcp/gateway/text-transport.js'
import { INITIALIZED } from '../../mcp/json-rpc.js'
import { type HttpCall, messagesIn, neverLeft, sendHttp } from './http-client.js'

const SESSION_HEADER = 'mcp-session-id'
const RETRY_MS = 1000
const GOODBYE_MS = 1000

export class RemoteServer implements TextTransport {
  readonly isHttp = true
  readonly #url: URL
  readonly #headers: Record<string, string>
  readonly #maxBytes: number
  /** Of each open HTTP request. Those of MCP's requests are under their id. */
  readonly #streams = new Map<unknown, AbortController>()
  #events!: ServerEvents
  #isClosed = false

  constructor(url: string, headers: Record<string, string>, maxResultBytes: number) {
    this.#url = new URL(url)
    this.#headers = { ...headers }
    this.#maxBytes = maxResultBytes
  }

  async start(events: ServerEvents): Promise<void> {
    this.#events = events
  }

  setProtocolVersion(version: string): void {
    this.#headers[VERSION_HEADER] = version
  }

  async send(body: string, { id, method, headers }: Routing): Promise<void> {
    const call = { method: 'POST', body, headers: headers?.() ?? {} } as const
    await this.#exchange(id ?? Symbol(), call, async (response) => {
      const sessionId = response.headers[SESSION_HEADER]
      if (method === 'initialize' && typeof sessionId === 'string') this.#headers[SESSION_HEADER] = sessionId
      const status = response.statusCode!
      for await (const text of messagesIn(response, this.#maxBytes)) {
        if (status < 300 || this.#isAnswerTo(id, text)) this.#events.onText(text, id)
        else break
        if (status >= 300) return
      }
      if (this.#hasForgotten(response)) throw new Undelivered('has ended the session')
      if (status >= 300)
        throw new SealwireError('request_failed', `The MCP server answered with HTTP status ${status}`)
    }).catch((error: unknown) => {
      if ((error as SealwireError).code === 'too_large') return this.#events.onOversized(id, this.#maxBytes)
      if (neverLeft(error)) throw new Undelivered(`cannot be reached (${(error as SealwireError).code})`)
      if (error instanceof Undelivered || error instanceof SealwireError) throw error
      throw new SealwireError(
        'truncated',
        `The connection to the MCP server failed (${(error as SealwireError).code})`,
      )
    })
    if (id !== undefined) this.#events.onStreamEnd(id)
    if (method === INITIALIZED) void this.#listen()
  }

  abandon(id: string): void {
    this.#streams.get(id)?.abort()
  }

  async close(): Promise<void> {
    this.#isClosed = true
    for (const stream of this.#streams.values()) stream.abort()
    if (!this.#headers[SESSION_HEADER]) return
    const goodbye = {
      method: 'DELETE',
      headers: this.#headers,
      signal: AbortSignal.timeout(GOODBYE_MS),
    } as const
    await sendHttp(this.#url, goodbye).then(
      (response) => response.resume(),
      () => {},
    )
  }

  /** From 2026-07-28 an error may come with a status of its own. */
  #isAnswerTo(id: string | undefined, text: string): boolean {
    return id !== undefined && isRecord(parseJson(text)) && Members.of(text).value('id') === id
  }

  /** The specification asks for 404, and many servers say 400. */
  #hasForgotten({ statusCode }: IncomingMessage): boolean {
    return SESSION_HEADER in this.#headers && (statusCode === 404 || statusCode === 400)
  }

  async #exchange<T>(
    key: unknown,
    call: Omit<HttpCall, 'signal'>,
    read: (response: IncomingMessage) => Promise<T>,
  ): Promise<T> {
    const stream = new AbortController()
    this.#streams.set(key, stream)
    try {
      const headers = { ...this.#headers, ...call.headers }
      return await read(await sendHttp(this.#url, { ...call, headers, signal: stream.signal }))
    } finally {
      this.#streams.delete(key)
    }
  }

  /** In the earlier era, what belongs to no request comes on a stream of its own, if the server offers one. */
  async #listen(): Promise<void> {
    while (!this.#isClosed) {
      const outcome = await this.#exchange(Symbol(), { method: 'GET', headers: {} }, async (response) => {
        if (response.statusCode === 200)
          for await (const text of messagesIn(response, this.#maxBytes)) this.#events.onText(text)
        response.resume()
        return response
      }).catch((error: unknown) => (neverLeft(error) ? 'gone' : 'broken'))
      if (outcome === 'gone') return this.#events.onStale()
      // If the session is what it lacks, the next request will show that.
      if (outcome !== 'broken' && outcome.statusCode !== 200 && outcome.statusCode! < 500) return
      await sleep(RETRY_MS)
    }
  }
}
