// What both ends of the stream benchmarks must agree on.
import { createSigner, createVerifier } from 'fast-jwt'
import { generateKeyPairSync } from 'node:crypto'
import {
  type Algorithm,
  type Receiver,
  type Sender,
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateSecret,
} from 'sealwire'
import { nodeCrypto } from 'sealwire/node'

export const CHUNK_BYTES = 65_536

export interface StreamSetup {
  /** `hash` is the floor: each side hashes every byte, and compares nothing. */
  protection: 'sealwire' | 'fast-jwt' | 'hash' | 'none'
  alg: Algorithm
  provider: 'nodeCrypto' | 'WebCrypto'
  secret: string
  privateKey: string
  publicKey: string
}

export const newKeys = (): Pick<StreamSetup, 'secret' | 'privateKey' | 'publicKey'> => ({
  secret: generateSecret(),
  ...generateKeyPairSync('ed25519', {
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
    publicKeyEncoding: { type: 'spki', format: 'pem' },
  }),
})

/** 50 bytes with its line end. */
export const eventAt = (index: number): string =>
  `data: {"n":${1_000_000 + index},"delta":"a token of a reply."}`

export function streamParty(
  id: string,
  peer: string,
  setup: StreamSetup,
): { sender: Sender; receiver: Receiver } {
  const { alg, secret, privateKey, publicKey } = setup
  const crypto = setup.provider === 'nodeCrypto' ? nodeCrypto : undefined
  const [key, trusted] =
    alg === 'HS256'
      ? [
          { alg, secret },
          { alg, secret },
        ]
      : [
          { alg, privateKey },
          { alg, publicKey },
        ]
  const keys = [{ sender: peer, keyId: 'k1', ...trusted }]
  return {
    sender: createSender({ id, key: { keyId: 'k1', ...key }, crypto }),
    receiver: createReceiver({ id, keys, crypto, replayCache: createMemoryReplayStore() }),
  }
}

/** The peer's tokens hold only the event, with no date, position or recipient, which is its fastest. */
export function eventSigner({ alg, secret, privateKey }: StreamSetup): (event: string) => string {
  const isHmac = alg === 'HS256'
  const sign = createSigner({
    key: isHmac ? secret : privateKey,
    algorithm: isHmac ? 'HS256' : 'EdDSA',
    noTimestamp: true,
  })
  return (event) => sign({ event })
}

export function eventVerifier({ alg, secret, publicKey }: StreamSetup): (token: string) => string {
  const isHmac = alg === 'HS256'
  const verify = createVerifier({
    key: isHmac ? secret : publicKey,
    algorithms: [isHmac ? 'HS256' : 'EdDSA'],
  })
  return (token) => (verify(token) as { event: string }).event
}
