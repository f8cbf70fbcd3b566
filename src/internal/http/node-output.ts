import type { Answer } from './answer.js'
import type { NodeResponse } from './node-types.js'

export function sendAnswer(response: NodeResponse, { status, headers, body }: Answer): void {
  response.statusCode = status
  setHeaders(response, headers)
  response.end(body)
}

/** Takes all that `writeHead` does: an object, a list of pairs, or names and values in turn. */
export function setHeaders(response: NodeResponse, headers: unknown): void {
  if (!Array.isArray(headers)) {
    const byName = (headers ?? {}) as Record<string, string | string[]>
    for (const name of Object.keys(byName)) response.setHeader(name, byName[name]!)
    return
  }
  const list = (Array.isArray(headers[0]) ? headers.flat() : headers) as string[]
  for (let index = 0; index < list.length; index += 2) response.removeHeader(list[index]!)
  for (let index = 0; index < list.length; index += 2) response.appendHeader(list[index]!, list[index + 1]!)
}
