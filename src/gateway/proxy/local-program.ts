// The proxy beside a client signs for whoever reaches it, so only programs on this machine may.
import type { IncomingMessage } from 'node:http'
import { isLoopbackAuthority } from '../../internal/http/loopback.js'

/**
 * A page that points its own name at this machine shows in `Host`. Other pages show in `Origin`, or, for a link or an
 * image, only in `Sec-Fetch-Site`.
 */
export function isLocalProgram({ headers }: IncomingMessage): boolean {
  return (
    isLoopbackAuthority(headers.host ?? '') &&
    headers.origin === undefined &&
    headers['sec-fetch-site'] === undefined
  )
}
