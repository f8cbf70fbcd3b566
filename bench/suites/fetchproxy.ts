// One operation of a session is one frame, from an object on one side to a checked object on the other.
import { CompactEncrypt, compactDecrypt } from 'jose'
import { createCipheriv, createDecipheriv, createSecretKey, randomBytes } from 'node:crypto'
import { type CryptoProvider, webCrypto } from 'sealwire'
import {
  type Direction,
  type FetchInit,
  type InnerRequestFetch,
  type InnerResponseFetchOk,
  type ServerSession,
  type SessionOptions,
  type WebSocketLike,
  generateIdentity,
  openEncryptedFrame,
  openExtensionSession,
  openServerSession,
  sealInnerFrame,
  validateFrame,
  validateInnerFrame,
} from 'sealwire/fetchproxy'
import { nodeCrypto } from 'sealwire/node'
import type { Comparison, Contender, Job } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'
import { sizeLabel } from '../messages.js'

const MCP_ID = 'bench:1.0.0:0123456789abcdef'
const URL = 'https://example.com/api'
const KEY = new Uint8Array(randomBytes(32))
const IMPORTED_KEY = await crypto.subtle.importKey('raw', KEY, 'AES-GCM', false, ['encrypt', 'decrypt'])
const encoder = new TextEncoder()
const decoder = new TextDecoder()

const initOf = (body: string): FetchInit => ({ url: URL, tabUrl: URL, method: 'POST', body })
const requestOf = (id: number, body: string): InnerRequestFetch => ({
  type: 'request',
  id,
  op: 'fetch',
  init: initOf(body),
})

/** Every contender's text crosses as bytes, as on a socket, so that none is spared joining its strings. */
const overTheWire = (text: string): string => Buffer.from(text).toString()

type Listener = (event: never) => void

class MemorySocket implements WebSocketLike {
  readonly #listeners = new Map<string, Listener>()
  readyState = 1
  peer: MemorySocket = this

  addEventListener(type: string, listener: Listener): void {
    this.#listeners.set(type, listener)
  }

  send(text: string): void {
    this.peer.#listeners.get('message')?.({ data: overTheWire(text) } as never)
  }

  close(): void {
    this.readyState = 3
    this.#listeners.get('close')?.({ code: 1000, reason: '' } as never)
    if (this.peer.readyState === 1) this.peer.close()
  }
}

/** Gives a function that opens a session between the same two parties. */
async function parties(crypto: CryptoProvider): Promise<() => Promise<ServerSession>> {
  const party = async (): Promise<SessionOptions & { version: string }> => ({
    identity: await generateIdentity(),
    pins: new Map<string, string>(),
    approve: () => true,
    version: '1.0.0',
    crypto,
  })
  const [server, extension] = [await party(), await party()]
  return async () => {
    const [left, right] = [new MemorySocket(), new MemorySocket()]
    left.peer = right
    right.peer = left
    const [session] = await Promise.all([
      openServerSession(left, { ...server, serverName: 'bench', scope: { domains: ['example.com'] } }),
      openExtensionSession(right, {
        ...extension,
        platform: 'chrome',
        extensionId: 'bench',
        handlers: { fetch: ({ url, body = '' }) => ({ status: 200, url, body }) },
      }),
    ])
    return session
  }
}

/** All the bodies are in flight at once, which is WebCrypto's best case. */
function echoes(bodies: string[], echo: (body: string) => Promise<string>): Job {
  return {
    operations: 2 * bodies.length,
    async run() {
      const answers = await Promise.all(bodies.map(echo))
      if (answers.some((answer, index) => answer !== bodies[index])) throw new Error('Wrong answer')
    },
  }
}

function session(bodies: string[], crypto: CryptoProvider): Contender {
  return async () => {
    const { request, close } = await (await parties(crypto))()
    return { ...echoes(bodies, async (body) => (await request('fetch', initOf(body))).body), close }
  }
}

/** Takes one inner frame to the other side. */
type Carry = (inner: InnerRequestFetch | InnerResponseFetchOk, direction: Direction) => Promise<unknown>

function frameByFrame(bodies: string[], carry: Carry): Job {
  let lastId = 0
  return echoes(bodies, async (body) => {
    const { id, init } = (await carry(requestOf(++lastId, body), 's2e')) as InnerRequestFetch
    const response = await carry(
      { type: 'response', id, ok: true, op: 'fetch', status: 200, url: init.url, body: init.body! },
      'e2s',
    )
    return (response as InnerResponseFetchOk).body
  })
}

/** The protocol as one would first write it on Node, with the same validators and no replay rule or scope. */
const plain: Carry = async (inner, direction) => {
  const gcm = (iv: BufferSource, mcpId: string, seq: number): AesGcmParams => ({
    name: 'AES-GCM',
    iv,
    additionalData: encoder.encode(`fetchproxy/4/frame\0${mcpId}\0${seq}\0${direction}`),
  })
  const iv = randomBytes(12)
  const sealed = await crypto.subtle.encrypt(
    gcm(iv, MCP_ID, inner.id),
    IMPORTED_KEY,
    encoder.encode(JSON.stringify(inner)),
  )
  const text = JSON.stringify({
    type: 'frame',
    mcpId: MCP_ID,
    seq: inner.id,
    iv: iv.toString('base64'),
    ciphertext: Buffer.from(sealed).toString('base64'),
  })

  const frame = validateFrame(JSON.parse(overTheWire(text)))
  if (frame.type !== 'frame') throw new Error('Wrong frame')
  const opened = await crypto.subtle.decrypt(
    gcm(Buffer.from(frame.iv, 'base64'), frame.mcpId, frame.seq),
    IMPORTED_KEY,
    Buffer.from(frame.ciphertext, 'base64'),
  )
  return validateInnerFrame(JSON.parse(decoder.decode(opened)))
}

const stateless: Carry = async (inner, direction) => {
  const text = JSON.stringify(await sealInnerFrame(KEY, MCP_ID, inner.id, inner, direction))
  const frame = validateFrame(JSON.parse(overTheWire(text)))
  if (frame.type !== 'frame') throw new Error('Wrong frame')
  return openEncryptedFrame(KEY, frame, direction)
}

function jwe(bodies: string[]): Job {
  return frameByFrame(bodies, async (inner) => {
    const token = await new CompactEncrypt(encoder.encode(JSON.stringify(inner)))
      .setProtectedHeader({ alg: 'dir', enc: 'A256GCM' })
      .encrypt(IMPORTED_KEY)
    return JSON.parse(decoder.decode((await compactDecrypt(overTheWire(token), IMPORTED_KEY)).plaintext))
  })
}

/** Encrypts and decrypts bytes, with no JSON and no base64. */
function bareCipher(bodies: string[]): Job {
  const key = createSecretKey(KEY)
  const iv = randomBytes(12)
  const plaintexts = bodies.map((body) => encoder.encode(JSON.stringify(requestOf(1, body))))
  return {
    operations: bodies.length,
    run() {
      for (const plaintext of plaintexts) {
        iv.writeUInt32LE((iv.readUInt32LE() + 1) >>> 0)
        const cipher = createCipheriv('aes-256-gcm', key, iv)
        const ciphertext = cipher.update(plaintext)
        cipher.final()
        const decipher = createDecipheriv('aes-256-gcm', key, iv).setAuthTag(cipher.getAuthTag())
        decipher.update(ciphertext)
        decipher.final()
      }
    },
  }
}

function rows(bytes: number, inFlight: number): Comparison[] {
  const bodies = eventsOfSize(inFlight, bytes)
  const peers = { 'plain WebCrypto': () => frameByFrame(bodies, plain) }
  const size = `${sizeLabel(bytes)}, ${inFlight} in flight`
  return [
    {
      work: `sealed session, ${size}, nodeCrypto`,
      ours: session(bodies, nodeCrypto),
      peers,
      context: { 'bare AES-256-GCM': () => bareCipher(bodies), 'jose JWE': () => jwe(bodies) },
      target: 2,
    },
    { work: `sealed session, ${size}, WebCrypto`, ours: session(bodies, webCrypto), peers },
    {
      work: `sealInnerFrame and openEncryptedFrame, ${size}`,
      ours: () => frameByFrame(bodies, stateless),
      peers,
    },
  ]
}

const handshake: Comparison = {
  work: 'fetchproxy handshake, both roles, nodeCrypto',
  async ours() {
    const open = await parties(nodeCrypto)
    return { run: async () => (await open()).close() }
  },
  peers: {},
}

export default [...rows(1024, 64), ...rows(2 ** 20, 2), handshake] satisfies Comparison[]
