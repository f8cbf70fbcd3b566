// The proxy beside a client signs for whoever reaches it, so only programs on this machine may.
import type { IncomingMessage } from 'node:http'

export const isLoopback = (host: string): boolean =>
  /^(?:localhost|127(?:\.\d{1,3}){3}|::1|\[::1\])$/i.test(host)

/**
 * A page that points its own name at this machine shows in `Host`. Other pages show in `Origin`, or, for a link or an
 * image, only in `Sec-Fetch-Site`.
 */
export function isLocalProgram({ headers }: IncomingMessage): boolean {
  const host = headers.host?.replace(/:\d{1,5}$/, '') ?? ''
  return isLoopback(host) && headers.origin === undefined && headers['sec-fetch-site'] === undefined
}
