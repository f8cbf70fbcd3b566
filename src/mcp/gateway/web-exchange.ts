import { discard } from '../../internal/read-stream.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import type { Exchange } from './http.js'

async function readBody({ body }: Request, take: (chunk: Uint8Array) => boolean): Promise<void> {
  const reader = body?.getReader()
  for (let next = await reader?.read(); next && !next.done; next = await reader!.read())
    if (!take(next.value)) return discard(reader!)
}

/** Runs `serve` on a web `Request`. It resolves as soon as the response's status is known. */
export function exchangeOnWeb(
  request: Request,
  serve: (exchange: Exchange) => Promise<void>,
): Promise<Response> {
  return new Promise((resolve, reject) => {
    let head!: ResponseInit
    let stream: ReadableStreamDefaultController<Uint8Array> | undefined
    let isGone = false
    /** The writes that the caller has yet to read. */
    const unread: (() => void)[] = []
    const release = (): void => unread.splice(0).forEach((done) => done())
    let leave!: () => void
    const gone = new Promise<void>((left) => {
      leave = () => {
        isGone = true
        release()
        left()
      }
    })
    if (request.signal.aborted) leave()
    request.signal.addEventListener('abort', leave)

    async function write(text: string, isLast: boolean): Promise<void> {
      // A whole body is the runtime's to hold.
      if (!stream && isLast) return resolve(new Response(text || null, head))
      if (!stream) {
        const source = { start: (own: typeof stream) => void (stream = own), pull: release, cancel: leave }
        resolve(new Response(new ReadableStream(source, { highWaterMark: 1 }), head))
      }
      if (isGone) return
      if (text) stream!.enqueue(encodeUtf8(text))
      if (isLast) stream!.close()
      await (isLast || stream!.desiredSize! > 0 ? release() : new Promise<void>((done) => unread.push(done)))
    }

    serve({
      method: request.method,
      headers: Object.fromEntries(request.headers),
      gone,
      read: (take) => readBody(request, take).catch(() => {}),
      start: (status, headers) => void (head = { status, headers }),
      write,
    }).catch(reject)
  })
}
