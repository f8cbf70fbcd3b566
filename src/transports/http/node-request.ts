// Describes Node's request, and then makes it show the handler what was signed.
import type { Answer } from '../../internal/http/answer.js'
import { bodyConsumed } from '../../internal/http/body.js'
import { discardIfUnread, hasLastChunk, peekNodeBody } from '../../internal/http/node-body.js'
import type { NodeRequest, NodeResponse } from '../../internal/http/node-types.js'
import { splitAt } from '../../internal/http/path.js'
import { toBuffer } from '../../internal/node-buffer.js'
import { type ChunkReader, readAtMost } from '../../internal/read-stream.js'
import type { UploadFailure } from './guard.js'
import { answerInstead, writersOf } from './node-writers.js'
import type { IncomingRequest } from './scheme.js'

/** Node lists names and values in turn. */
const linesIn = (raw: string[] | undefined, name: string): string[] | undefined =>
  raw?.filter((_value, at) => at % 2 === 1 && raw[at - 1]!.toLowerCase() === name)

export function describeNodeRequest(request: NodeRequest, response: NodeResponse): IncomingRequest {
  const { headers } = request
  return {
    method: request.method!,
    target: request.originalUrl ?? request.url!,
    origin() {
      const isEncrypted = (request.socket as { encrypted?: boolean } | undefined)?.encrypted
      return `${isEncrypted ? 'https' : 'http'}://${headers[':authority'] ?? headers.host ?? ''}`
    },
    isOriginPeers: true,
    header: (name) => (Object.hasOwn(headers, name) ? headers[name] : undefined),
    headerLines: (name) => linesIn(request.rawHeaders, name),
    trailerLines: (name) => linesIn(request.rawTrailers, name),
    readBody: (maxBytes) => peekNodeBody(request, response, maxBytes),
  }
}

/** Under a mounted router, `url` is only the end of the target. A part that the application rewrote stays. */
export function restoreSpelling(request: NodeRequest, received: string, signed: string): void {
  const [receivedPath, receivedQuery] = splitAt('?', received)
  const [signedPath, signedQuery] = splitAt('?', signed)
  let [path, query] = splitAt('?', request.url!)
  if (receivedPath.endsWith(path))
    path = `/${signedPath
      .split('/')
      .slice(1 - path.split('/').length)
      .join('/')}`
  if (query === receivedQuery) query = signedQuery
  request.url = query ? `${path}?${query}` : path
  if (request.originalUrl !== undefined) request.originalUrl = signed
}

/** How the source of a Node stream fills it, and is asked for more. */
interface Filling {
  push(chunk: Uint8Array | null): boolean
  _read(size: number): void
}

type OpenUpload = (
  source: ChunkReader,
  onFailure: (failure: UploadFailure) => void,
) => ReadableStream<Uint8Array>

const CHUNKS_AHEAD = 4

/** Takes over what arrives for a request, so that none of it reaches the request's readers. */
function divert(request: NodeRequest & Filling): ChunkReader {
  const readSocket = request._read.bind(request, 0)
  let isOpen = true
  function start(controller: ReadableStreamDefaultController<Uint8Array>): void {
    while (request.readableLength > 0) controller.enqueue(request.read() as Uint8Array)
    request.on('close', () => controller.error(new Error('The request was closed')))
    request.push = (chunk) => {
      if (!isOpen || request.destroyed) return false
      // HTTP/2 ends a request twice.
      isOpen = chunk !== null
      if (chunk) controller.enqueue(chunk)
      else controller.close()
      return controller.desiredSize! > 0
    }
  }
  const cancel = (): void => void (isOpen = false)
  return new ReadableStream({ start, pull: readSocket, cancel }, { highWaterMark: CHUNKS_AHEAD }).getReader()
}

async function verifyArriving(
  request: NodeRequest & Filling,
  response: NodeResponse,
  open: OpenUpload,
): Promise<void> {
  const push = request.push.bind(request)
  const writers = writersOf(response)
  function fail({ error, answer, discarded }: UploadFailure): void {
    // Destroying the request closes the connection, so that waits until the answer has gone.
    const destroy = (): unknown => request.destroy(error as Error)
    if (response.headersSent) return void destroy()
    answerInstead(response, writers, answer, discarded)
    response.on('close', destroy)
  }
  const reader = open(divert(request), fail).getReader()
  for (let next = await reader.read(); !next.done; next = await reader.read())
    if (!push(next.value)) await new Promise<void>((resolve) => (request._read = () => resolve()))
  push(null)
}

/** Nothing more will arrive, so the stream would end as soon as it was left empty. */
async function verifyArrived(request: NodeRequest, open: OpenUpload): Promise<Answer | undefined> {
  const records = (request.read() ?? toBuffer(new Uint8Array())) as Uint8Array<ArrayBuffer>
  request.unshift(records)
  let refusal: Answer | undefined
  const upload = open(new Blob([records]).stream().getReader(), ({ answer }) => (refusal = answer))
  const body = await readAtMost(upload, Infinity).catch(() => undefined)
  if (!body) return refusal
  request.read()
  request.unshift(toBuffer(body))
  return undefined
}

/** Makes a request whose body is signed records give only their verified bytes. It may give a refusal instead. */
export async function verifyUpload(
  request: NodeRequest,
  response: NodeResponse,
  open: OpenUpload,
): Promise<Answer | undefined> {
  if (request.readableDidRead || request.readableEncoding)
    throw bodyConsumed('mount Sealwire before anything that reads a streamed upload')
  // The length was that of the records. Body parsers need one of these headers to look for a body.
  delete request.headers['content-length']
  request.headers['transfer-encoding'] = 'chunked'
  discardIfUnread(request, response)
  if (hasLastChunk(request)) return verifyArrived(request, open)
  // `fail` has dealt with any failure.
  verifyArriving(request as NodeRequest & Filling, response, open).catch(() => {})
  return undefined
}
