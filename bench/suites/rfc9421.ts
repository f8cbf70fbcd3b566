// The peer is given what it leaves to its users: the body's digest, the signature's age, and a Set of nonces.
import { createSigner, createVerifier, httpbis } from 'http-message-signatures'
import { createSecretKey, generateKeyPairSync, hash, randomUUID, sign, verify } from 'node:crypto'
import {
  type CryptoProvider,
  type Receiver,
  type Sender,
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateSecret,
  webCrypto,
} from 'sealwire'
import { signHeaders, verifyRequest } from 'sealwire/http'
import { nodeCrypto } from 'sealwire/node'
import { rfc9421 } from 'sealwire/rfc9421'
import type { Comparison, Contender } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'

const COUNT = 256
const ORIGIN = 'https://api.example'
const FIELDS = ['@method', '@authority', '@path', '@query', 'content-digest', 'content-type']
const PARAMETERS = ['created', 'expires', 'nonce', 'keyid', 'alg']

const secret = generateSecret()
const pair = generateKeyPairSync('ed25519')
const [privateKey, publicKey] = [
  pair.privateKey.export({ format: 'jwk' }),
  pair.publicKey.export({ format: 'jwk' }),
]
const hmacKey = createSecretKey(Buffer.from(secret))
const KEYS = {
  'hmac-sha256': {
    signs: { alg: 'HS256', secret },
    verifies: { alg: 'HS256', secret },
    objects: [hmacKey, hmacKey],
  },
  ed25519: {
    signs: { alg: 'ED25519', privateKey },
    verifies: { alg: 'ED25519', publicKey },
    objects: [pair.privateKey, pair.publicKey],
  },
} as const
type Algorithm = keyof typeof KEYS

interface Message {
  method: string
  url: string
  headers: Record<string, string>
  body: Buffer<ArrayBuffer>
}

const scheme = rfc9421({ origin: ORIGIN })
const unsigned = (): Message[] =>
  eventsOfSize(COUNT, 1024).map((body, index) => ({
    method: 'POST',
    url: `${ORIGIN}/calls?trace=${index}`,
    headers: { 'content-type': 'application/json' },
    body: Buffer.from(body),
  }))
const digestOf = (body: Uint8Array): string => `sha-256=:${hash('sha256', body, 'base64')}:`

const senderFor = (alg: Algorithm, crypto: CryptoProvider = nodeCrypto): Sender =>
  createSender({ id: 'client', key: { keyId: 'k1', ...KEYS[alg].signs }, crypto })

/** Each header is flat text, as a server's parser gives it. */
function signedMessages(alg: Algorithm): Promise<Message[]> {
  const sender = senderFor(alg)
  return Promise.all(
    unsigned().map(async (message) => {
      const headers = { ...message.headers, ...(await signHeaders(sender, message, { scheme })) }
      return { ...message, headers: JSON.parse(JSON.stringify(headers)) as Message['headers'] }
    }),
  )
}

function verifying(
  alg: Algorithm,
  crypto: CryptoProvider,
  form: (message: Message) => Message | Request = (message) => message,
): Contender {
  return () => {
    const keys = [{ sender: 'client', keyId: 'k1', ...KEYS[alg].verifies }]
    const receiver: Receiver = createReceiver({
      id: 'api',
      keys,
      crypto,
      replayCache: createMemoryReplayStore(),
    })
    const options = { schemes: [scheme] }
    let requests: (Message | Request)[] = []
    return {
      operations: COUNT,
      prepare: async () => (requests = (await signedMessages(alg)).map(form)),
      async run() {
        for (const request of requests)
          if (!(await verifyRequest(receiver, request, options)).ok) throw new Error('Refused')
      },
    }
  }
}

function peerVerifying(alg: Algorithm): Contender {
  return () => {
    const key = { id: 'k1', algs: [alg], verify: createVerifier(KEYS[alg].objects[1], alg) }
    const seen = new Set<unknown>()
    const config = {
      keyLookup: async ({ nonce }: { nonce?: string }) => (seen.size < seen.add(nonce).size ? key : null),
      requiredFields: FIELDS.slice(0, -1),
      maxAge: 300,
    }
    let messages: Message[] = []
    return {
      operations: COUNT,
      prepare: async () => (messages = await signedMessages(alg)),
      async run() {
        for (const message of messages)
          if (
            !(await httpbis.verifyMessage(config, message)) ||
            message.headers['content-digest'] !== digestOf(message.body)
          )
            throw new Error('Refused')
      },
    }
  }
}

const bareEd25519: Contender = () => {
  const bases = unsigned().map(({ body }) => body.subarray(0, 360))
  const signatures = bases.map((base) => sign(null, base, pair.privateKey))
  return {
    operations: COUNT,
    run() {
      if (!bases.every((base, index) => verify(null, base, pair.publicKey, signatures[index]!)))
        throw new Error('Refused')
    },
  }
}

function signing(alg: Algorithm): Comparison {
  const messages = unsigned()
  const signAll = (signOne: (message: Message) => Promise<unknown>): ReturnType<Contender> => ({
    operations: COUNT,
    async run() {
      for (const message of messages) await signOne(message)
    },
  })
  const [sender, key] = [senderFor(alg), createSigner(KEYS[alg].objects[0], alg, 'k1')]
  return {
    work: `RFC 9421 sign, ${alg}, 1 KiB POST`,
    ours: () => signAll((message) => signHeaders(sender, message, { scheme })),
    peers: {
      'http-message-signatures': () =>
        signAll((message) =>
          httpbis.signMessage(
            { key, fields: FIELDS, params: PARAMETERS, paramValues: { nonce: randomUUID() } },
            { ...message, headers: { ...message.headers, 'content-digest': digestOf(message.body) } },
          ),
        ),
    },
    target: alg === 'hmac-sha256' ? 2 : undefined,
  }
}

export default [
  {
    work: 'RFC 9421 verify, hmac-sha256, 1 KiB POST',
    ours: verifying('hmac-sha256', nodeCrypto),
    peers: { 'http-message-signatures': peerVerifying('hmac-sha256') },
    context: {
      'from a Request, reading its body': verifying(
        'hmac-sha256',
        nodeCrypto,
        (message) => new Request(message.url, message),
      ),
      'on WebCrypto, one at a time': verifying('hmac-sha256', webCrypto),
    },
    target: 3,
  },
  {
    work: 'RFC 9421 verify, ed25519, 1 KiB POST, against the bare call',
    ours: verifying('ed25519', nodeCrypto),
    peers: { 'crypto.verify alone': bareEd25519 },
    context: { 'http-message-signatures': peerVerifying('ed25519') },
    target: 0.87,
  },
  signing('hmac-sha256'),
  signing('ed25519'),
] satisfies Comparison[]
