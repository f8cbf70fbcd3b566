import { hash } from 'node:crypto'
import { createSignedFetch } from 'sealwire/http'
import type { Comparison, Contender } from '../comparison.js'
import { startChild } from '../http/load.js'
import {
  CHUNK_BYTES,
  type StreamSetup,
  eventAt,
  eventVerifier,
  newKeys,
  streamParty,
} from '../http/streams.js'

type Choice = Pick<StreamSetup, 'protection' | 'alg' | 'provider'>
type Read = (body: ReadableStream<Uint8Array>, setup: StreamSetup) => Promise<number>

const CHUNKS = 4096
const keys = newKeys()

/** `read` gives how many operations it saw. */
function streamed(choice: Choice, kind: 'bytes' | 'events', operations: number, read: Read): Contender {
  const setup = { ...choice, ...keys }
  return async () => {
    const { port, stop } = await startChild('stream-server.ts', JSON.stringify(setup))
    const isOurs = setup.protection === 'sealwire'
    const send = isOurs
      ? createSignedFetch({ ...streamParty('client', 'api', setup), recipient: 'api' })
      : fetch
    async function run(): Promise<void> {
      const { body } = await send(`http://127.0.0.1:${port}/${kind}/${operations}`)
      if ((await read(body!, setup)) !== operations) throw new Error('The stream was not whole')
    }
    return { operations, run, close: stop }
  }
}

const countChunks: Read = async (body, { protection }) => {
  let bytes = 0
  for await (const chunk of body) {
    if (protection === 'hash') hash('sha256', chunk)
    bytes += chunk.length
  }
  return bytes / CHUNK_BYTES
}

const countEvents: Read = async (body, setup) => {
  const open = setup.protection === 'fast-jwt' ? eventVerifier(setup) : (line: string) => line
  const decoder = new TextDecoder()
  let [count, rest] = [0, '']
  for await (const chunk of body) {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split('\n')
    rest = lines.pop()!
    for (const line of lines) if (open(line) !== eventAt(count++)) throw new Error('An event was changed')
  }
  return count
}

function largeRow(alg: Choice['alg'], provider: Choice['provider'], target?: number): Comparison {
  const contender = (protection: Choice['protection']): Contender =>
    streamed({ protection, alg, provider }, 'bytes', CHUNKS, countChunks)
  return {
    work: `streamed response of 256 MiB, ${alg}, ${provider}, per 64 KiB`,
    ours: contender('sealwire'),
    peers: { unprotected: contender('none') },
    context: { 'SHA-256 alone, on each side': contender('hash') },
    target,
  }
}

function eventsRow(alg: Choice['alg'], provider: Choice['provider'], target?: number): Comparison {
  const contender = (protection: Choice['protection']): Contender =>
    streamed({ protection, alg, provider }, 'events', 2000, countEvents)
  return {
    work: `stream of 2,000 events of 50 B, ${alg}, ${provider}, per event`,
    ours: contender('sealwire'),
    peers: { 'fast-jwt, a token each': contender('fast-jwt') },
    context: { unprotected: contender('none') },
    target,
  }
}

export default [
  largeRow('HS256', 'nodeCrypto', 0.45),
  largeRow('ED25519', 'nodeCrypto', 0.45),
  largeRow('HS256', 'WebCrypto'),
  eventsRow('HS256', 'nodeCrypto', 2.5),
  eventsRow('ED25519', 'nodeCrypto', 25),
  eventsRow('HS256', 'WebCrypto'),
] satisfies Comparison[]
