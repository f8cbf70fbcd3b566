// The peer batches too: one token holds the same messages.
import { createPrivateKey, createPublicKey, sign, verify } from 'node:crypto'
import { isDeepStrictEqual } from 'node:util'
import { type CryptoProvider, type MessageBody, webCrypto } from 'sealwire'
import { nodeCrypto } from 'sealwire/node'
import type { Comparison, Contender } from '../comparison.js'
import { DATA_SETS, type DataSet, dataLabel, samples } from '../data/samples.js'
import { JWTS, KEYS, receivingTokens } from '../envelopes/jwt.js'
import { claimsOf, receiverFor, senderFor } from '../envelopes/shared.js'
import { check, eachOf, inFlight } from '../jobs.js'

const SIZE = 256
const BATCHES = 16
const to = { recipient: 'worker' }
const key = KEYS.ED25519

/** No batch has a message twice. */
function batchesOf(set: DataSet): MessageBody[][] {
  const contents = samples(set, 256, SIZE * BATCHES)
  check(contents.length >= SIZE)
  return Array.from({ length: BATCHES }, (_, batch) =>
    Array.from({ length: SIZE }, (_, index) => ({
      intent: 'TASK',
      content: contents[(batch * SIZE + index) % contents.length]!,
    })),
  )
}

const claimsWith = (messages: MessageBody[]): object => ({ ...claimsOf(''), messages })

async function signedAndChecked(batches: MessageBody[][], crypto: CryptoProvider): Promise<Uint8Array[]> {
  const [sender, { receiver }] = [senderFor({ key, crypto }), receiverFor({ key, crypto })]
  const wires = await Promise.all(batches.map((messages) => sender.signBatch(messages, to)))
  for (const [batch, wire] of wires.entries())
    for (const [index, result] of (await receiver.receiveBatch(wire)).entries())
      check(result.ok && result.envelope.body.content === batches[batch]![index]!.content)
  return wires
}

const receiving =
  (set: DataSet, crypto: CryptoProvider): Contender =>
  async () => {
    const wires = await signedAndChecked(batchesOf(set), crypto)
    const { receiver, forget } = receiverFor({ key, crypto })
    return {
      operations: SIZE * BATCHES,
      prepare: forget,
      run: () => inFlight(1, wires, async (wire) => (await receiver.receiveBatch(wire)).length === SIZE),
    }
  }

const signing =
  (set: DataSet, crypto: CryptoProvider): Contender =>
  async () => {
    const [sender, inputs] = [senderFor({ key, crypto }), batchesOf(set)]
    await signedAndChecked(inputs, crypto)
    return {
      operations: SIZE * BATCHES,
      run: () => inFlight(1, inputs, (messages) => sender.signBatch(messages, to)),
    }
  }

/** Ed25519 over as many bytes as a batch has, with nothing around it. */
const bareSignature =
  (set: DataSet): Contender =>
  async () => {
    const [privateKey, publicKey] = [createPrivateKey(key.privateKey), createPublicKey(key.publicKey)]
    const wires = await signedAndChecked(batchesOf(set), nodeCrypto)
    return eachOf(() => ({
      inputs: wires.map((data) => ({ data, signature: sign(null, data, privateKey) })),
      operation: ({ data, signature }) => verify(null, data, publicKey, signature),
      operations: SIZE,
    }))()
  }

const workOn = (set: DataSet): string => `${SIZE} × ${dataLabel(set, 256)}, ED25519, nodeCrypto, per message`

export default [
  ...DATA_SETS.map((set) => ({
    work: `receiveBatch, ${workOn(set)}`,
    ours: receiving(set, nodeCrypto),
    peers: { 'fast-jwt': receivingTokens(JWTS.ED25519, () => batchesOf(set).map(claimsWith), SIZE) },
    context: {
      'Sealwire on WebCrypto': receiving(set, webCrypto),
      'the signature alone': bareSignature(set),
    },
    target: 2,
  })),
  ...(['API events', 'translations'] as const).map((set) => ({
    work: `signBatch, ${workOn(set)}`,
    ours: signing(set, nodeCrypto),
    peers: {
      'fast-jwt': eachOf(() => ({
        inputs: batchesOf(set),
        operation: (messages) => JWTS.ED25519.sign(claimsWith(messages)),
        isRight: (token, _, messages) =>
          isDeepStrictEqual(Reflect.get(JWTS.ED25519.verify(token as string), 'messages'), messages),
        operations: SIZE,
      })),
    },
    context: { 'Sealwire on WebCrypto': signing(set, webCrypto) },
    target: 2,
  })),
] satisfies Comparison[]
