// Node's request and response by shape, so that these typings need none of Node's. HTTP/2's fit too.

/** A request of `node:http`, `node:http2` or Express, described by shape. */
export interface NodeRequest {
  method?: string | undefined
  url?: string | undefined
  /** Express and Fastify keep the URL here when a router rewrites it. */
  originalUrl?: string | undefined
  headers: Record<string, string | string[] | undefined>
  rawHeaders?: string[] | undefined
  rawTrailers?: string[] | undefined
  socket?: unknown
  rawBody?: unknown
  body?: unknown
  readonly destroyed: boolean
  readonly readableDidRead: boolean
  readonly readableEncoding: string | null
  readonly readableEnded: boolean
  readonly readableFlowing: boolean | null
  readonly readableLength: number
  read(size?: number): unknown
  unshift(chunk: Uint8Array): void
  resume(): unknown
  destroy(error?: Error): unknown
  on(event: string, listener: () => void): unknown
  off(event: string, listener: () => void): unknown
}

/** A response of `node:http`, `node:http2` or Express, described by shape. */
export interface NodeResponse {
  statusCode: number
  statusMessage: string
  readonly headersSent: boolean
  /** HTTP/2's response lacks it. */
  readonly destroyed?: boolean
  getHeader(name: string): unknown
  getHeaderNames(): string[]
  hasHeader(name: string): boolean
  setHeader(name: string, value: number | string | readonly string[]): unknown
  appendHeader(name: string, value: string | string[]): unknown
  removeHeader(name: string): void
  writeHead(status: number): unknown
  write(chunk: Uint8Array): boolean
  end(chunk?: string | Uint8Array): unknown
  destroy(): unknown
  on(event: string, listener: () => void): unknown
}
