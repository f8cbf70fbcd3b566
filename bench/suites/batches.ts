import { createSigner, createVerifier } from 'fast-jwt'
import { generateKeyPairSync } from 'node:crypto'
import { type MessageBody, webCrypto } from 'sealwire'
import sodium from 'sodium-native'
import type { Comparison, Contender } from '../comparison.js'
import { type Claims, claimsOf, isFresh, receiverFor, senderFor } from '../envelopes/shared.js'
import { check, eachOf, flatten, inFlight } from '../jobs.js'
import { type Script, toolCalls } from '../messages.js'

const SIZE = 256
const BATCHES = 16
const pair = generateKeyPairSync('ed25519', {
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
})
const setting = { key: { alg: 'ED25519', keyId: 'k1', ...pair }, crypto: webCrypto } as const
const to = { recipient: 'worker' }

function batches(script: Script = 'ASCII'): MessageBody[][] {
  const messages = toolCalls(SIZE * BATCHES, 256, script).map((content) => ({
    intent: 'TASK' as const,
    content,
  }))
  return Array.from({ length: BATCHES }, (_, index) => messages.slice(index * SIZE, (index + 1) * SIZE))
}

const receivingBatches =
  (width: number, script?: Script): Contender =>
  async () => {
    const wires = await Promise.all(
      batches(script).map((messages) => senderFor(setting).signBatch(messages, to)),
    )
    const { receiver, forget } = receiverFor(setting)
    return {
      operations: SIZE * BATCHES,
      prepare: forget,
      run: () => inFlight(width, wires, async (wire) => (await receiver.receiveBatch(wire)).length === SIZE),
    }
  }

const signToken = createSigner({ key: pair.privateKey, algorithm: 'EdDSA', kid: 'k1' })
const verifyToken = createVerifier({
  key: pair.publicKey,
  algorithms: ['EdDSA'],
  allowedAud: 'worker',
  cache: false,
})
const tokenOf = (messages: MessageBody[]): string => signToken({ ...claimsOf(''), messages })

const receivingTokens =
  (script?: Script): Contender =>
  () => {
    const tokens = batches(script).map(tokenOf).map(flatten)
    return {
      operations: SIZE * BATCHES,
      run() {
        const seen = new Map<string, number>()
        for (const token of tokens) check(isFresh(seen, verifyToken(token) as Claims))
      },
    }
  }

const verifyingEach = eachOf(() => {
  const [publicKey, secretKey] = [Buffer.alloc(32), Buffer.alloc(64)]
  sodium.crypto_sign_keypair(publicKey, secretKey)
  const inputs = toolCalls(SIZE, 256).map((content) => {
    const [message, signature] = [Buffer.from(content), Buffer.alloc(64)]
    sodium.crypto_sign_detached(signature, message, secretKey)
    return { message, signature }
  })
  return {
    inputs,
    operation: ({ message, signature }) => sodium.crypto_sign_verify_detached(signature, message, publicKey),
  }
})

const WORK = '256 × 256 B, ED25519, WebCrypto, per message'

export default [
  {
    work: `receiveBatch, ${WORK}, against a signature each`,
    ours: receivingBatches(1),
    peers: { 'sodium-native': verifyingEach },
    target: 20,
  },
  {
    work: `receiveBatch, ${WORK}, against one token`,
    ours: receivingBatches(1),
    peers: { 'fast-jwt': receivingTokens() },
    target: 2,
  },
  {
    work: `receiveBatch, ${WORK}, non-ASCII`,
    ours: receivingBatches(1, 'non-ASCII'),
    peers: { 'fast-jwt': receivingTokens('non-ASCII') },
    target: 2,
  },
  {
    work: `signBatch, ${WORK}`,
    ours() {
      const [sender, inputs] = [senderFor(setting), batches()]
      return {
        operations: SIZE * BATCHES,
        run: () => inFlight(1, inputs, (messages) => sender.signBatch(messages, to)),
      }
    },
    peers: { 'fast-jwt': eachOf(() => ({ inputs: batches(), operation: tokenOf, operations: SIZE })) },
  },
] satisfies Comparison[]
