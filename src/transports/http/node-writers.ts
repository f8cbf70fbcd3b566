// The methods by which a Node response is sent. We wrap them as compression middleware does, so either may be first.
import type { Answer } from '../../internal/http/answer.js'
import { endAfter } from '../../internal/http/node-linger.js'
import { setHeaders } from '../../internal/http/node-output.js'
import type { NodeResponse } from '../../internal/http/node-types.js'
import { type HeaderChanges, type OutgoingHeaders, keepFromCaches } from './caching.js'

export type Method = (this: NodeResponse, first?: unknown, second?: unknown, third?: unknown) => unknown
export type Writers = Record<'writeHead' | 'write' | 'end', Method>
export type Callback = (error?: unknown) => void

/** The response, typed so that its methods can be replaced. */
export const methodsOf = (response: NodeResponse): Writers & Record<string, Method> => response as never

export function writersOf(response: NodeResponse): Writers {
  const { writeHead, write, end } = methodsOf(response)
  return { writeHead, write, end }
}

export const callbackAmong = (...values: unknown[]): Callback | undefined =>
  values.find((value) => typeof value === 'function') as Callback | undefined

export const headersOf = (response: NodeResponse): OutgoingHeaders => ({
  get(name) {
    const value = response.getHeader(name) as string | string[] | undefined
    return value === undefined ? null : String(value).trim()
  },
  keys: () => response.getHeaderNames(),
})

export function changeHeaders(response: NodeResponse, changes: HeaderChanges): void {
  for (const name in changes) {
    const value = changes[name]!
    if (value === null) response.removeHeader(name)
    else response.setHeader(name, value)
  }
}

/** Keeps on the response all that a call of `writeHead` says, without sending it. */
export function noteHead(response: NodeResponse, status: unknown, reason: unknown, headers: unknown): void {
  response.statusCode = status as number
  if (typeof reason === 'string') response.statusMessage = reason
  setHeaders(response, typeof reason === 'string' ? headers : (headers ?? reason))
}

/** As Node's own. A framework then gives up, and does not add its error page to the body. */
export function refuseHeader(): never {
  throw Object.assign(new Error('Cannot change headers after they are sent to the client'), {
    code: 'ERR_HTTP_HEADERS_SENT',
  })
}

/** Makes the headers behave as if they had left. Gives the function that undoes this. */
export function lockHeaders(response: NodeResponse): () => void {
  const { setHeader, appendHeader, removeHeader } = response
  response.setHeader = response.appendHeader = response.removeHeader = refuseHeader
  return () => {
    response.setHeader = setHeader
    response.appendHeader = appendHeader
    response.removeHeader = removeHeader
  }
}

/** Drops the chunk, and calls back as if it had gone. */
function dropChunk(...args: unknown[]): true {
  const callback = callbackAmong(...args)
  if (callback) setImmediate(callback)
  return true
}

/** `end` may be that of middleware, which drops a callback or takes an early one for the body. */
export function endWith(
  response: NodeResponse,
  end: Method,
  body: Uint8Array | undefined,
  callback: Callback | undefined,
): unknown {
  if (!callback) return end.call(response, body)
  let isCalled = false
  const callOnce: Callback = (...args) => {
    if (isCalled) return
    isCalled = true
    callback.apply(response, args)
  }
  response.on('finish', callOnce)
  response.on('close', callOnce)
  if (response.destroyed) setImmediate(callOnce)
  return end.call(response, body, undefined, callOnce)
}

/** For a response that is not signed. */
export function keepPrivate(response: NodeResponse, arrivedAsGet: boolean): void {
  const methods = methodsOf(response)
  const { writeHead, end } = methods
  // Named first: V8 puts a function that is assigned straight to a member in its old generation.
  const writePrivateHead: Method = (status, reason, headers) => {
    noteHead(response, status, reason, headers)
    changeHeaders(response, keepFromCaches(headersOf(response), false))
    if (arrivedAsGet) response.removeHeader('content-length')
    return writeHead.call(response, status)
  }
  methods.writeHead = writePrivateHead
  if (!arrivedAsGet) return
  // Node leaves out the body only if the request came as a HEAD.
  methods.write = dropChunk
  methods.end = (...args) => endWith(response, end, undefined, callbackAmong(...args))
}

const HEADER_METHODS = ['writeHead', 'flushHeaders', 'setHeader', 'appendHeader', 'removeHeader']

/** Sends an answer in place of the handler's, which has not left yet, and ignores what the handler does afterwards. */
export function answerInstead(
  response: NodeResponse,
  writers: Writers,
  answer: Answer,
  discarded?: Promise<void>,
): void {
  const methods = Object.assign(methodsOf(response), writers)
  try {
    for (const name of response.getHeaderNames()) response.removeHeader(name)
    response.statusMessage = ''
    setHeaders(response, { ...answer.headers, 'content-length': Buffer.byteLength(answer.body) })
    response.writeHead(answer.status)
    if (discarded) endAfter(response, discarded)
    response.end(answer.body)
  } catch {
    response.destroy()
  }
  for (const name of HEADER_METHODS) methods[name] = () => response
  methods.write = (...args) => !dropChunk(...args)
  methods.end = (...args) => dropChunk(...args) && response
}
