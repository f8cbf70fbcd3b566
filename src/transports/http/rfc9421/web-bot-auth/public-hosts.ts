// A stranger names the URL that we fetch, so it must not lead into a private network.
import { invalidArgument } from '../../../../internal/options.js'
import { isWorkers } from '../../../../internal/runtime.js'
import { fetchFrom, nodeLookup } from './node-network.js'

/** @inline */
export type Fetch = (url: string, init: RequestInit) => Promise<Response>

/**
 * Gives every IP address of a host.
 *
 * @inline
 */
export type Lookup = (hostname: string) => Promise<readonly string[]>

/** Looks the global up for each call, since it may be replaced after set-up. */
export const plainFetch: Fetch = (url, init) => fetch(url, init)

const LOCAL_NAME = /(^|\.)(localhost|local|localdomain|internal|lan|arpa)$/

// From IANA's registries of special-purpose addresses, with multicast and the reserved rest of IPv4.
const SPECIAL_IPV4 = [
  '0.0.0.0/8',
  '10.0.0.0/8',
  '100.64.0.0/10',
  '127.0.0.0/8',
  '169.254.0.0/16',
  '172.16.0.0/12',
  '192.0.0.0/24',
  '192.0.2.0/24',
  '192.88.99.0/24',
  '192.168.0.0/16',
  '198.18.0.0/15',
  '198.51.100.0/24',
  '203.0.113.0/24',
  '224.0.0.0/3',
]
const GLOBAL_IPV6 = '2000:0/3'
const SPECIAL_IPV6 = ['2001:0/23', '2001:db8/32', '2002:0/16', '3fff:0/20']

/** The first 32 bits, which are enough to place an address of either family. */
function leadingBits(address: string): number {
  if (!address.includes(':')) return address.split('.').reduce((bits, byte) => bits * 256 + Number(byte), 0)
  const [first, second] = address.split(':')
  return parseInt(first || '0', 16) * 0x10000 + parseInt(second || '0', 16)
}

function isWithin(address: string, range: string): boolean {
  const [start, length] = range.split('/')
  return (leadingBits(address) ^ leadingBits(start!)) >>> (32 - Number(length)) === 0
}

/** False for anything that is not plainly a public address, such as IPv4 in octal or inside IPv6. */
export function isPublicAddress(address: string): boolean {
  const isIn = (range: string): boolean => isWithin(address, range)
  if (/^[\da-f:]+$/i.test(address) && URL.canParse(`https://[${address}]`))
    return isIn(GLOBAL_IPV6) && !SPECIAL_IPV6.some(isIn)
  const isIpv4 = /^((25[0-5]|(2[0-4]|1\d|[1-9])?\d)(\.(?!$)|$)){4}$/.test(address)
  return isIpv4 && !SPECIAL_IPV4.some(isIn)
}

/** Whether the URL has the default port, and a name such as the public DNS has. An IP address is not one. */
export function hasPublicName(url: string): boolean {
  const { port, hostname } = new URL(url)
  return port === '' && /^([\w-]+\.)+[a-z][a-z\d-]*$/.test(hostname) && !LOCAL_NAME.test(hostname)
}

/** A fetch that rejects unless every address of the host is public. */
export function publicFetch(send: Fetch | undefined, givenLookup: Lookup | undefined): Fetch {
  const lookupHere = isWorkers() ? undefined : nodeLookup()
  const lookup = givenLookup ?? lookupHere
  if (!lookup) {
    // Workers cannot look a name up, but their own fetch reaches only public addresses.
    if (isWorkers()) return send ?? plainFetch
    throw invalidArgument('This runtime cannot look up a host: pass lookup, or list the agents')
  }
  return async (url, init) => {
    const addresses = await lookup(new URL(url).hostname)
    if (addresses.length === 0 || !addresses.every(isPublicAddress))
      throw new Error('The host has an address that is not public, or has none')
    init.signal?.throwIfAborted()
    return (send ?? (lookupHere ? fetchFrom(addresses) : plainFetch))(url, init)
  }
}
