// A round trip: sign and encrypt, then decrypt, verify and refuse replays.
import { CompactEncrypt, SignJWT, compactDecrypt, generateKeyPair, jwtVerify } from 'jose'
import {
  type CryptoProvider,
  createMemoryReplayStore,
  createReceiver,
  createSender,
  webCrypto,
} from 'sealwire'
import { decryptWith, encryptTo, generateEncryptionKeyPair } from 'sealwire/encryption'
import { nodeCrypto } from 'sealwire/node'
import type { Comparison, Contender } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'
import { importSecret } from '../envelopes/plain-7h3.js'
import { type Claims, claimsOf, isFresh } from '../envelopes/shared.js'
import { inFlight } from '../jobs.js'
import { sizeLabel } from '../messages.js'
import { SECRET } from '../transport-parties.js'

const key = { alg: 'HS256', keyId: 'k1', secret: SECRET } as const

/** With `isFirst`, each message is a new sender's first, and so needs an agreement of its own. */
const ours =
  (contents: string[], width: number, crypto: CryptoProvider, isFirst = false): Contender =>
  async () => {
    const { publicKey, privateKey } = await generateEncryptionKeyPair()
    const newSender = (): ReturnType<typeof createSender<'binary'>> =>
      createSender({ id: 'planner', key, crypto, encryption: encryptTo({ worker: publicKey }) })
    let senders = [newSender()]
    const receiver = createReceiver({
      id: 'worker',
      keys: [{ sender: 'planner', ...key }],
      replayCache: createMemoryReplayStore(),
      encryption: decryptWith([privateKey], { required: true }),
      crypto,
    })
    return {
      operations: contents.length,
      prepare: () => isFirst && (senders = contents.map(newSender)),
      run: () =>
        inFlight(width, contents, async (content) => {
          const sender = isFirst ? senders.pop()! : senders[0]!
          const result = await receiver.receive(
            await sender.sign({ recipient: 'worker', intent: 'TASK', content }),
          )
          return result.ok && result.envelope.body.content === content
        }),
    }
  }

const jose =
  (contents: string[], width: number): Contender =>
  async () => {
    const [secret, pair] = [await importSecret(), await generateKeyPair('ECDH-ES', { crv: 'X25519' })]
    const options = { algorithms: ['HS256'], audience: 'worker' }
    return {
      operations: contents.length,
      run() {
        const seen = new Map<string, number>()
        return inFlight(width, contents, async (content) => {
          const signed = await new SignJWT(claimsOf(content))
            .setProtectedHeader({ alg: 'HS256' })
            .sign(secret)
          const sealed = await new CompactEncrypt(Buffer.from(signed))
            .setProtectedHeader({ alg: 'ECDH-ES', enc: 'A256GCM' })
            .encrypt(pair.publicKey)
          const { plaintext } = await compactDecrypt(sealed, pair.privateKey)
          const { payload } = await jwtVerify<Claims>(plaintext, secret, options)
          return isFresh(seen, payload) && payload.content === content
        })
      },
    }
  }

function row(bytes: number, crypto: CryptoProvider, width: number, target?: number): Comparison {
  const contents = eventsOfSize(bytes > 1024 ? 8 : 128, bytes)
  const provider = crypto === nodeCrypto ? 'nodeCrypto' : 'WebCrypto'
  return {
    work: `Encrypted round trip, ${sizeLabel(bytes)}, HS256, ${provider}, ${width === 1 ? 'one at a time' : `${width} in flight`}`,
    ours: ours(contents, width, crypto),
    peers: { jose: jose(contents, width) },
    context: { 'ours with a new agreement each': ours(contents, width, crypto, true) },
    target,
  }
}

export default [
  row(1024, nodeCrypto, 1, 12),
  row(1024, nodeCrypto, 64, 6.5),
  row(1024, webCrypto, 1, 2.5),
  row(1024, webCrypto, 64, 2.5),
  row(65_536, nodeCrypto, 1),
  row(65_536, webCrypto, 1),
]
