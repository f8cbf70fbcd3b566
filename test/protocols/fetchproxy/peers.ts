// Real sockets, and both roles played by hand from the stateless functions, so that a test can break any rule.
import { on, once } from 'node:events'
import * as fp from 'sealwire/fetchproxy'
import { onTestFinished } from 'vitest'
import { WebSocket, WebSocketServer } from 'ws'
import { FETCHED } from './samples.js'

const { fromB64, toB64 } = fp
const random = () => crypto.getRandomValues(new Uint8Array(32))

export async function socketPair() {
  const listener = new WebSocketServer({ host: '127.0.0.1', port: 0, maxPayload: 2 * fp.MAX_FRAME_BYTES })
  await once(listener, 'listening')
  const dialled = new WebSocket(`ws://127.0.0.1:${listener.address().port}`)
  const [[accepted]] = await Promise.all([once(listener, 'connection'), once(dialled, 'open')])
  onTestFinished(() => {
    dialled.terminate()
    accepted.terminate()
    listener.close()
  })
  return { accepted, dialled }
}

async function commonOptions() {
  const asked = []
  const drops = []
  return {
    identity: await fp.generateIdentity(),
    pins: new Map(),
    version: '1.0.0',
    approve: (request) => asked.push(request) > 0,
    onDrop: (error) => drops.push(error.code),
    handshakeTimeoutMs: 100_000,
    keepAliveMs: 200_000,
    asked,
    drops,
  }
}

export const serverOptions = async (change = {}) => ({
  ...(await commonOptions()),
  serverName: 'demo',
  scope: { domains: ['example.com'] },
  ...change,
})

export const extensionOptions = async (change = {}) => ({
  ...(await commonOptions()),
  platform: 'chrome',
  extensionId: 'test',
  handlers: { fetch: () => FETCHED },
  ...change,
})

/** The session, or the error in its place. */
export const outcome = (promise) => promise.catch((error) => error)

export async function connect(forServer, forExtension) {
  const sockets = await socketPair()
  const [server, extension] = await Promise.all([
    outcome(fp.openServerSession(sockets.accepted, forServer)),
    outcome(fp.openExtensionSession(sockets.dialled, forExtension)),
  ])
  return { server, extension, ...sockets }
}

class Player {
  label = random()
  nonce = random()
  seq = 0
  received = []

  constructor(socket, signing) {
    this.socket = socket
    this.signing = signing
    this.messages = on(socket, 'message')
    socket.on('message', (data) => this.received.push(JSON.parse(data)))
    this.closed = new Promise((resolve) =>
      socket.on('close', (code, reason) => resolve({ code, reason: String(reason) })),
    )
  }

  get common() {
    return {
      type: 'hello',
      protocolVersion: 4,
      version: '1.0.0',
      identityX25519Pub: toB64(this.label),
      identityEd25519Pub: toB64(this.signing.publicKey),
      sessionNonce: toB64(this.nonce),
    }
  }

  send(...frames) {
    for (const frame of frames) this.socket.send(typeof frame === 'string' ? frame : JSON.stringify(frame))
  }

  async next() {
    return fp.validateFrame(JSON.parse((await this.messages.next()).value[0]))
  }

  seal(inner, seq = ++this.seq, direction = this.outward) {
    return fp.sealInnerFrame(this.key, this.mcpId, seq, inner, direction)
  }

  async nextInner() {
    return fp.openEncryptedFrame(this.key, await this.next(), this.outward === 's2e' ? 'e2s' : 's2e')
  }

  /** Proves that the session is alive, and that it has dealt with all that was sent before. */
  async pingPong() {
    this.send(await this.seal({ type: 'ping' }))
    return (await this.nextInner()).type
  }

  async derive(peerKey, ...transcript) {
    const shared = await fp.ecdhX25519(this.ephemeral.privateKey, peerKey)
    this.key = await fp.hkdfSha256(
      shared,
      await fp.transcriptHash(...transcript),
      Buffer.from(fp.HKDF_SESSION_INFO),
      32,
    )
    this.seq = 0
  }
}

class PlayedExtension extends Player {
  outward = 'e2s'

  get hello() {
    return { ...this.common, role: 'extension', platform: 'chrome', extensionId: 'played' }
  }

  /** Signs `claimedKey`, if given, in place of the real ephemeral key. */
  async ready(hello, claimedKey?) {
    this.mcpId = hello.mcpId
    this.ephemeral = await fp.generateX25519()
    const [nonce, serverKey] = [hello.sessionNonce, hello.sessionPub].map(fromB64)
    const ownKey = claimedKey ?? this.ephemeral.publicKey
    await this.derive(serverKey, nonce, this.nonce, serverKey, ownKey)
    const signature = await fp.ed25519Sign(
      this.signing.privateKey,
      fp.readySignaturePayload(nonce, this.nonce, ownKey, serverKey),
    )
    return {
      type: 'ready',
      mcpId: hello.mcpId,
      extensionSessionPub: toB64(ownKey),
      mcpSessionPub: hello.sessionPub,
      sessionSig: toB64(signature),
    }
  }
}

class PlayedServer extends Player {
  outward = 's2e'
  mcpId = fp.generateMcpId('played', '1.0.0')

  /** `change` is applied before signing. */
  async hello(change = {}) {
    this.ephemeral = await fp.generateX25519()
    const hello = {
      ...this.common,
      role: 'server',
      mcpId: this.mcpId,
      serverName: 'played',
      domains: ['example.com'],
      accepts: ['hello-rejected'],
      sessionPub: toB64(this.ephemeral.publicKey),
      answersExtNonce: this.extensionHello.sessionNonce,
      ...change,
    }
    const payload = fp.helloSignaturePayload(
      hello.mcpId,
      ...[hello.sessionNonce, hello.sessionPub, hello.answersExtNonce].map(fromB64),
    )
    return { ...hello, sessionSig: toB64(await fp.ed25519Sign(this.signing.privateKey, payload)) }
  }

  accept(ready) {
    const peerKey = fromB64(ready.extensionSessionPub)
    return this.derive(
      peerKey,
      this.nonce,
      fromB64(this.extensionHello.sessionNonce),
      this.ephemeral.publicKey,
      peerKey,
    )
  }
}

/** A real server that has yet to hear from its played extension. */
export async function startServer(change = {}) {
  const options = await serverOptions(change)
  const { accepted, dialled } = await socketPair()
  const peer = new PlayedExtension(dialled, await fp.generateEd25519())
  return { options, peer, opening: outcome(fp.openServerSession(accepted, options)), socket: accepted }
}

/** A real extension that has said hello to its played server. */
export async function startExtension(change = {}) {
  const options = await extensionOptions(change)
  const { accepted, dialled } = await socketPair()
  const peer = new PlayedServer(accepted, await fp.generateEd25519())
  const opening = outcome(fp.openExtensionSession(dialled, options))
  peer.extensionHello = await peer.next()
  return { options, peer, opening, socket: dialled }
}

export async function openedServer(change = {}) {
  const started = await startServer(change)
  const { peer } = started
  peer.send(peer.hello)
  peer.send(await peer.ready(await peer.next()))
  return { ...started, session: await started.opening }
}

export async function openedExtension(change = {}) {
  const started = await startExtension(change)
  const { peer } = started
  const hello = await peer.hello()
  peer.send(hello)
  await peer.next()
  await peer.accept(await peer.next())
  return { ...started, hello, session: await started.opening }
}

/** A promise with its `resolve` on it. */
export function gate() {
  let resolve
  return Object.assign(new Promise((settle) => (resolve = settle)), { resolve })
}
