import type { CryptoProvider } from '../../../../binding/index.js'
import { withDeadline } from '../../../../internal/deadline.js'
import { readAtMost } from '../../../../internal/read-stream.js'
import {
  DIRECTORY_TYPE,
  type DirectoryKey,
  MAX_DIRECTORY_BYTES,
  MAX_DIRECTORY_KEYS,
  readDirectory,
} from './directory.js'
import type { Fetch } from './public-hosts.js'

export interface FetchSettings {
  fetch: Fetch
  timeoutMs: number
  crypto: CryptoProvider
}

export interface FetchedDirectory {
  keys: DirectoryKey[]
  /** How long its host lets it be reused. */
  freshMs: number
}

const DEFAULT_FRESH_MS = 300_000
const MAX_FRESH_MS = 3_600_000

/** RFC 9111, section 4.2. */
function freshMsOf(headers: Headers): number {
  const control = headers.get('cache-control') ?? ''
  if (/\bno-(store|cache)\b/i.test(control)) return 0
  const maxAge = /\bmax-age="?(\d+)/i.exec(control)?.[1]
  const dateOf = (name: string): number => Date.parse(headers.get(name) ?? '')
  let lifeMs = DEFAULT_FRESH_MS
  if (maxAge) lifeMs = Number(maxAge) * 1000
  else if (headers.has('expires')) lifeMs = dateOf('expires') - dateOf('date')
  const ageMs = Math.max(0, Number(headers.get('age')) || 0) * 1000
  return Math.min(lifeMs - ageMs || 0, MAX_FRESH_MS)
}

async function download(
  url: string,
  { fetch, crypto }: FetchSettings,
  signal: AbortSignal,
): Promise<FetchedDirectory> {
  const headers = {
    accept: `${DIRECTORY_TYPE}, application/jwk-set+json, application/json`,
    'user-agent': 'sealwire',
  }
  const response = await fetch(url, { headers, redirect: 'manual', signal })
  if (response.status !== 200 || response.redirected)
    throw new Error(`The status is ${response.status}: only 200 is taken, and no redirect is followed`)
  const json = await readAtMost(response.body, MAX_DIRECTORY_BYTES)
  if (!json) throw new Error(`The directory is over ${MAX_DIRECTORY_BYTES} bytes`)
  const keys = await readDirectory(json, crypto)
  if (!keys) throw new Error(`The directory is not a JWK Set of at most ${MAX_DIRECTORY_KEYS} keys`)
  return { keys, freshMs: freshMsOf(response.headers) }
}

/** Rejects, saying why, unless a whole directory arrives in time. */
export async function fetchDirectory(url: string, settings: FetchSettings): Promise<FetchedDirectory> {
  const exchange = new AbortController()
  try {
    return await withDeadline(
      download(url, settings, exchange.signal),
      settings.timeoutMs,
      'Fetching the directory',
    )
  } finally {
    exchange.abort()
  }
}
