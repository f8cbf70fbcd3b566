import { once } from 'node:events'
import { type AddressInfo, type Server, isIPv6 } from 'node:net'
import { invalidArgument } from '../internal/options.js'
import { systemReason } from './files.js'

/** Starts a server, and gives its host and actual port as a URL spells them. */
export async function listenOn(server: Server, host: string, port: number): Promise<string> {
  try {
    await once(server.listen(port, host), 'listening')
  } catch (error) {
    throw invalidArgument(`Cannot listen on ${host} port ${port}: ${systemReason(error)}`)
  }
  return `${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`
}
