import { createPrivateKey, createPublicKey } from 'node:crypto'
import { createDictionary } from '../../../src/frame/index.js'
import { createReceiver, createSender } from '../../../src/index.js'
import { nodeCrypto } from '../../../src/platform/node/node-crypto.js'
import { type Target, same } from '../campaign.js'
import { Random } from '../random.js'

export const now = () => 1_800_000_000_000
export const bytesOf = (value: string | Uint8Array) => Buffer.from(value as string)
export const jsonOf = (value: unknown) => bytesOf(JSON.stringify(value))

export const TEXTS = [
  '',
  'summarise report 7',
  '{"tool":"web_search","path":"C:\\\\a\\\\b","q":"a\\nb"}\n\t/',
  'é日本語🙂\ue000\ufeff\u{10ffff} \0\x1b\b\f\x7f mixed with plain text',
]
/** Past the sizes at which the core changes its method. */
export const LONG_TEXT = TEXTS.join('').repeat(10)
/** Mostly short, since a long sample costs more and has no more structure. */
export const CONTENTS = [...TEXTS, ...TEXTS, ...TEXTS, LONG_TEXT]

export const dictionary = createDictionary([
  'summarise report ',
  'web_search',
  'planner',
  '日本',
  '\x1b\b',
  'a',
])

const pkcs8 = Buffer.from(`302e020100300506032b657004220420${'07'.repeat(32)}`, 'hex')
export const privateKey = createPrivateKey({ key: pkcs8, format: 'der', type: 'pkcs8' })
export const publicKey = createPublicKey(privateKey)
export const PRIVATE_KEY = pkcs8.toString('base64url')
export const PUBLIC_KEY = publicKey.export({ format: 'der', type: 'spki' }).toString('base64url')

export const HMAC_KEY = { alg: 'HS256', keyId: 'k1', secret: 'a secret that only the fuzzer knows' } as const
export const ED25519_KEY = { alg: 'ED25519', keyId: 'k2', privateKey: PRIVATE_KEY } as const

/** Remembers nothing, so that a forgery cannot hide behind `replayed`. */
export const forgetfulStore: any = { claim: () => 'claimed', commit() {}, release() {} }

export const senderWith = (options: object = {}) =>
  createSender<any>({ id: 'planner', key: HMAC_KEY, crypto: nodeCrypto, now, ...options })

export const receiverWith = (options: object = {}) =>
  createReceiver({
    id: 'worker',
    keys: [
      { sender: 'planner', ...HMAC_KEY },
      { sender: 'worker', ...HMAC_KEY },
      { sender: 'planner', alg: 'ED25519', keyId: 'k2', publicKey: PUBLIC_KEY },
    ],
    replayCache: forgetfulStore,
    crypto: nodeCrypto,
    maxBytes: 16_384,
    dictionary,
    now,
    ...options,
  })

export const parse = (input: Buffer) => JSON.parse(input.toString().replace(/^\ufeff/, ''))

/** For targets that take parsed values: text that does not parse counts as refused. */
export const parsedBy = (run: (value: any) => unknown) => (input: Buffer) => {
  let value
  try {
    value = parse(input)
  } catch {
    return undefined
  }
  return run(value)
}

/** Adds a judge that lets through refusals, and results whose signed part is that of a sample. */
export async function signedTarget(target: Target, signedPart: (accepted: any) => unknown): Promise<Target> {
  const partsOf = (results: unknown) =>
    [results]
      .flat(2)
      .filter((result: any) => result?.ok)
      .map(signedPart)
  const genuine = partsOf(
    await Promise.all(target.samples.map((sample) => target.run(target.mend?.(sample) ?? sample))),
  )
  const isForged = (part: unknown) => !genuine.some((other) => same(part, other))
  return {
    ...target,
    judge: (results) => partsOf(results).some(isForged) && 'A changed signed field verified',
  }
}

export const headerAndBody = ({ envelope }: any) => [envelope.header, envelope.body]

/** Fixes the nonces and ids that `build` draws, so that the samples are the same in every run. */
export async function withSeededRandomness<T>(build: () => Promise<T>): Promise<T> {
  const random = new Random(0)
  const seeded = {
    getRandomValues: (array: Uint8Array) => (array.set(random.bytes(array.length)), array),
    randomUUID: () => random.bytes(16).toString('hex'),
  }
  Object.assign(crypto, seeded)
  try {
    return await build()
  } finally {
    for (const name of Object.keys(seeded)) Reflect.deleteProperty(crypto, name)
  }
}

/** Cuts the input at places that it chooses itself, so that a case repeats. */
export function chunksOf(input: Buffer): Buffer[] {
  const random = new Random(input.length, input[input.length >> 1] ?? 0)
  const chunks = []
  for (let at = 0; at < input.length;)
    chunks.push(input.subarray(at, (at += 1 + random.below(random.pick([4, 40, input.length])))))
  return chunks
}

/** Several values in one input, a line each. Header values arrive as Latin-1. */
export const joinLines = (...parts: (string | null)[]) => bytesOf(parts.join('\n'))
export function splitLines(input: Buffer, count: number): [Buffer, ...string[]] {
  const lines = input.toString('latin1').split('\n')
  const heads = Array.from({ length: count }, () => lines.shift() ?? '')
  return [Buffer.from(lines.join('\n'), 'latin1'), ...heads]
}
