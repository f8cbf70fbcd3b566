// What the sender is told: one of our answers, or the `Response` that a handler returned.
import type { Bytes } from '../../internal/bytes.js'
import { withDeadline } from '../../internal/deadline.js'
import type { Answer } from '../../internal/http/answer.js'
import { DEFAULT_MAX_BYTES } from '../../internal/limits.js'
import type { MaybePromise } from '../../internal/maybe-promise.js'
import { type ErrorHook, invalidArgument, isRecord } from '../../internal/options.js'
import { readAtMost } from '../../internal/read-stream.js'
import { decodeUtf8 } from '../../internal/utf8.js'

/** Its headers are a list, because `Set-Cookie` can repeat. */
interface HandlerReply {
  status: number
  headers: [name: string, value: string][]
  body: Bytes
}

export type Reply = Answer | HandlerReply

const READ_TIMEOUT_MS = 10_000
/** These describe one connection, or how the body was framed on it. */
const FRAMING_HEADER = /^(?:connection|content-length|keep-alive|trailer|transfer-encoding|upgrade)$/

export const emptyAnswer = (status: number): Answer => ({ status, headers: {}, body: '' })

export const conflict = (): Answer => ({
  status: 409,
  headers: { 'content-type': 'application/json' },
  body: '{"error":"replayed"}',
})

/** A handler may report failure with a `Response`, and taking that for success would lose the event. */
const statusOf = (returned: unknown): number =>
  isRecord(returned) && typeof returned.ok === 'boolean' && typeof returned.status === 'number'
    ? returned.status
    : 204

export function isSuccess(returned: unknown): boolean {
  const status = statusOf(returned)
  return status >= 200 && status < 300
}

/** By shape, since frameworks bring `Response` classes of their own. */
const isResponse = (returned: unknown): returned is Response =>
  isRecord(returned) && typeof returned.ok === 'boolean' && typeof returned.arrayBuffer === 'function'

async function readResponse(response: Response): Promise<HandlerReply> {
  const reading = readAtMost(response.body, DEFAULT_MAX_BYTES)
  const body = await withDeadline(reading, READ_TIMEOUT_MS, "Reading the handler's Response")
  if (!body) throw invalidArgument(`The handler's Response may have at most ${DEFAULT_MAX_BYTES} bytes`)
  // Only `fetch` sets `url`, and it has decompressed the body.
  const isDecoded = Boolean(response.url)
  const headers = [...response.headers].filter(
    ([name]) => !FRAMING_HEADER.test(name) && !(isDecoded && name === 'content-encoding'),
  )
  return { status: response.status, headers, body }
}

/** The event's outcome is stored by now, so the status stands even if the body cannot be read. */
export function replyOf(returned: unknown, onError: ErrorHook): MaybePromise<Reply> {
  const statusOnly = emptyAnswer(statusOf(returned))
  if (!isResponse(returned) || returned.bodyUsed) return statusOnly
  return readResponse(returned).catch((error: unknown) => {
    onError(error)
    return statusOnly
  })
}

const isOurs = (reply: Reply): reply is Answer => typeof reply.body === 'string'

/** For `handle`, whose answer is text. */
export function textAnswer(reply: Reply, onError: ErrorHook): Answer {
  if (isOurs(reply)) return reply
  const body = decodeUtf8(reply.body)
  if (body !== undefined) return { status: reply.status, headers: Object.fromEntries(reply.headers), body }
  onError(
    invalidArgument('handle() passes on only text: for a binary Response, use handler() or nodeHandler()'),
  )
  return emptyAnswer(reply.status)
}
