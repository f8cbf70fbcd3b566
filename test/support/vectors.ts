import { existsSync, readFileSync } from 'node:fs'

const FOLDER = new URL('../../../shared/vectors/', import.meta.url)

/** Upstream's test data is not ours to publish. Suites that read it skip where the folder is missing. */
export const hasUpstreamVectors = existsSync(FOLDER)

export const readVectorBytes = (path: string) => new Uint8Array(readFileSync(new URL(path, FOLDER)))

/** Call it inside a test, not while a suite is being collected. */
export const readVectors = (path: string) => JSON.parse(readFileSync(new URL(path, FOLDER), 'utf8'))

export const fromHex = (hex: string) => new Uint8Array(Buffer.from(hex, 'hex'))
export const toHex = (bytes: Uint8Array) => Buffer.from(bytes).toString('hex')
