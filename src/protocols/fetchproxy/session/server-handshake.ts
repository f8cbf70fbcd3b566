import { SealwireError } from '../../../errors.js'
import { encodeBase64 } from '../../../internal/base64.js'
import { randomBytes } from '../../../internal/random.js'
import { KEY_BYTES } from '../crypto.js'
import { ProtocolError } from '../errors.js'
import {
  type HelloFrameFromExtension,
  type HelloFrameFromServer,
  PROTOCOL_VERSION,
  type ReadyFrame,
  type Scope,
} from '../frames.js'
import { enforce, open } from '../rules.js'
import { helloSignaturePayload, readySignaturePayload, transcriptHash } from '../transcript.js'
import { string } from '../values.js'
import { Channel } from './channel.js'
import { deriveCipher, describePairing, requireApproval, withEphemeralKey } from './handshake.js'
import {
  type PeerKeys,
  type PublicIdentity,
  publicIdentity,
  readPeerKeys,
  requireSignature,
} from './identity.js'
import type { Link, LinkEvent } from './link.js'
import { readBytes, strictExtensionHello } from './messages.js'
import type { ApprovalRequest, Pairing, Settings } from './options.js'
import { readPin, withPinLock, writePin } from './pins.js'

/** The part of the server's hello that is the same in every handshake. */
export interface Declaration extends Scope {
  mcpId: string
  serverName: string
  version: string
}

const extensionPin = open({ identityX25519Pub: string, identityEd25519Pub: string })

/** Throws for the events that end a server's connection at any stage. */
export function refuseUnexpected(event: LinkEvent): void {
  if (event.type === 'invalid') throw event.error
  if (event.type === 'hello')
    throw new SealwireError('identity_mismatch', 'A socket takes one hello, and this one sent a second')
}

export class ServerHandshake {
  readonly #link: Link
  readonly #settings: Settings
  readonly #declaration: Declaration
  readonly #extension: HelloFrameFromExtension
  readonly #peer: PeerKeys
  readonly #pinKey: string

  constructor(link: Link, settings: Settings, declaration: Declaration, first: LinkEvent) {
    if (first.type === 'invalid') throw first.error
    if (first.type !== 'hello' || first.role !== 'extension')
      throw new ProtocolError(`${first.type}: must follow the extension's hello`)
    enforce(strictExtensionHello, first, 'hello')
    this.#link = link
    this.#settings = settings
    this.#declaration = declaration
    this.#extension = first
    this.#peer = readPeerKeys(first, settings.provider)
    this.#pinKey = `extension:${declaration.serverName}`
  }

  /** Agrees on a new key and gives it to the link. May be called again. */
  async run(): Promise<Pairing> {
    const link = this.#link
    const { own, provider, handshakeTimeoutMs } = this.#settings
    const { mcpId } = this.#declaration
    link.expectWithin(handshakeTimeoutMs, "the extension's ready frame")
    const isPinned = await this.#isPinned()
    let approval: Promise<void> | undefined

    const { cipher, pairing } = await withEphemeralKey(async (ephemeral) => {
      const nonce = randomBytes(KEY_BYTES)
      const payload = helloSignaturePayload(mcpId, nonce, ephemeral.publicKey, this.#peer.nonce)
      const hello: HelloFrameFromServer = {
        type: 'hello',
        protocolVersion: PROTOCOL_VERSION,
        role: 'server',
        ...this.#declaration,
        ...(await publicIdentity(own)),
        sessionNonce: encodeBase64(nonce),
        sessionPub: encodeBase64(ephemeral.publicKey),
        answersExtNonce: this.#extension.sessionNonce,
        sessionSig: encodeBase64(await own.signer.sign(payload)),
        accepts: ['hello-rejected'],
      }
      const pairing = await describePairing(hello, this.#extension)
      // Not awaited until the key is agreed, because both sides must show the pair code at the same time.
      const ask = (reason: ApprovalRequest['reason']): void => {
        approval ??= requireApproval(link, this.#settings, pairing, reason).catch((error) => link.end(error))
      }
      link.send(hello)
      if (!isPinned) ask('new')
      const ready = await this.#awaitReady(hello, pairing, () => ask('peer_asked'))

      const peerKey = readBytes(ready, 'extensionSessionPub')
      await requireSignature(
        this.#peer.verifier,
        ready,
        readySignaturePayload(nonce, this.#peer.nonce, peerKey, ephemeral.publicKey),
      )
      const transcript = await transcriptHash(nonce, this.#peer.nonce, ephemeral.publicKey, peerKey)
      return { cipher: await deriveCipher(provider, ephemeral, peerKey, transcript), pairing }
    })

    await approval
    if (!isPinned) await withPinLock(this.#settings.pins, () => this.#pin())
    link.useChannel(new Channel(cipher, mcpId, 's2e'))
    return pairing
  }

  async #awaitReady(
    hello: HelloFrameFromServer,
    { pairCode }: Pairing,
    onPairPending: () => void,
  ): Promise<ReadyFrame> {
    for (;;) {
      const event = await this.#link.next()
      refuseUnexpected(event)
      if (!('mcpId' in event) || event.mcpId !== hello.mcpId) continue
      // A `ready` that names another key answers an older hello, and is ignored.
      if (event.type === 'ready' && event.mcpSessionPub === hello.sessionPub) return event
      if (event.type === 'hello-rejected')
        throw new SealwireError(
          'not_approved',
          `The extension refused the hello: ${JSON.stringify(event.reason)}`,
        )
      if (event.type !== 'pair-pending') continue
      if (event.pairCode !== pairCode)
        throw new SealwireError(
          'identity_mismatch',
          'The extension has another pair code: somebody may be in between',
        )
      onPairPending()
    }
  }

  /** Throws if another extension is pinned. */
  async #isPinned(): Promise<boolean> {
    const pin = await readPin<PublicIdentity>(this.#settings.pins, this.#pinKey, extensionPin)
    if (!pin) return false
    const { identityX25519Pub, identityEd25519Pub } = this.#extension
    if (pin.identityX25519Pub === identityX25519Pub && pin.identityEd25519Pub === identityEd25519Pub)
      return true
    throw new SealwireError(
      'identity_mismatch',
      `Another extension is pinned. To pair with this one, delete the pin ${this.#pinKey}`,
    )
  }

  /** Pins the extension. It reads the pin again first, because another socket may have paired in the meantime. */
  async #pin(): Promise<void> {
    const isPinned = await this.#isPinned()
    this.#link.signal.throwIfAborted()
    const { identityX25519Pub, identityEd25519Pub } = this.#extension
    if (!isPinned)
      await writePin(this.#settings.pins, this.#pinKey, { identityX25519Pub, identityEd25519Pub })
  }
}
