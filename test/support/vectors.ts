import { existsSync, readFileSync } from 'node:fs'

const SHARED = new URL('../../../shared/', import.meta.url)
const FOLDER = new URL('vectors/', SHARED)

/**
 * Upstream's test data is not ours to publish, so suites that read it skip where `../shared` is missing.
 * Where it exists, a missing file fails its test: never skip on a file.
 */
export const hasUpstreamVectors = existsSync(SHARED)

export const readVectorBytes = (path: string) => new Uint8Array(readFileSync(new URL(path, FOLDER)))

/** Call it inside a test, not while a suite is being collected. */
export const readVectors = (path: string) => JSON.parse(readFileSync(new URL(path, FOLDER), 'utf8'))

export const fromHex = (hex: string) => new Uint8Array(Buffer.from(hex, 'hex'))
export const toHex = (bytes: Uint8Array) => Buffer.from(bytes).toString('hex')
