import { SealwireError } from '../../../errors.js'
import { encodeBase64 } from '../../../internal/base64.js'
import type { Bytes } from '../../../internal/bytes.js'
import { encodeHex } from '../../../internal/hex.js'
import { sha256 } from '../crypto.js'
import type { HelloFrameFromExtension, HelloFrameFromServer, Scope } from '../frames.js'
import { enforce, open } from '../rules.js'
import { helloSignaturePayload, readySignaturePayload, transcriptHash } from '../transcript.js'
import { SCOPE_FIELDS, scopeRule } from '../validate-scope.js'
import { string } from '../values.js'
import { Channel } from './channel.js'
import { deriveCipher, describePairing, requireApproval, withEphemeralKey } from './handshake.js'
import { readPeerKeys, requireSignature } from './identity.js'
import type { Link, LinkEvent } from './link.js'
import { readBytes, strictServerHello } from './messages.js'
import type { ApprovalRequest, Pairing, Settings } from './options.js'
import { capabilitiesOf } from './permissions.js'
import { readPin, writePin } from './pins.js'

interface ServerPin {
  serverName: string
  identityEd25519Pub: string
  scope: Scope
}

const serverPin = open({ serverName: string, identityEd25519Pub: string, scope: scopeRule })

const MAX_REASON_LENGTH = 200

function grantsOf(scope: Scope): string[] {
  const lists = { ...scope, capabilities: capabilitiesOf(scope) }
  return SCOPE_FIELDS.flatMap((field) => (lists[field] ?? []).map((entry) => JSON.stringify([field, entry])))
}

/**
 * Why a person must approve this server, or `undefined` if its pin covers it. A server may ask for less than was
 * approved, but its domains must stay the same.
 */
function reasonToAsk(
  pin: ServerPin | undefined,
  hello: HelloFrameFromServer,
): ApprovalRequest['reason'] | undefined {
  if (!pin) return 'new'
  if (pin.identityEd25519Pub !== hello.identityEd25519Pub) return 'key_changed'
  const approved = new Set(grantsOf(pin.scope))
  const isCovered =
    grantsOf(hello).every((grant) => approved.has(grant)) &&
    pin.scope.domains.every((domain) => hello.domains.includes(domain))
  return isCovered && pin.serverName === hello.serverName ? undefined : 'scope_changed'
}

const isServerHello = (event: LinkEvent): event is HelloFrameFromServer =>
  event.type === 'hello' && event.role === 'server'

export class ExtensionHandshake {
  readonly #link: Link
  readonly #settings: Settings
  readonly #own: HelloFrameFromExtension
  readonly #nonce: Bytes
  /**
   * The `sessionPub` of each hello answered. A replayed hello must be refused: answering it would replace the live
   * key with one that the server cannot derive.
   */
  readonly #answered = new Set<string>()

  constructor(link: Link, settings: Settings, own: HelloFrameFromExtension) {
    this.#link = link
    this.#settings = settings
    this.#own = own
    this.#nonce = readBytes(own, 'sessionNonce')
  }

  /** Says hello, and answers the first server that does the same. */
  async run(): Promise<{ server: HelloFrameFromServer; pairing: Pairing }> {
    this.#link.send(this.#own)
    for (;;) {
      const event = await this.#link.next()
      if (isServerHello(event))
        return { server: event, pairing: await this.#answer(event, () => this.#trust(event)) }
      if (event.type !== 'invalid') continue
      if (!event.otherVersion) this.#link.drop(event.error)
      else throw this.#reject(event.otherVersion, event.error)
    }
  }

  /**
   * Handles an event on an open session. Only the same server may ask for a new key. A bad hello is dropped, and
   * no hello can widen the scope.
   */
  async followUp(server: HelloFrameFromServer, event: LinkEvent): Promise<void> {
    if (event.type === 'peer-gone' && event.mcpId === server.mcpId)
      throw new SealwireError('closed', 'The server has left its host')
    if (event.type === 'invalid')
      this.#link.drop(event.otherVersion ? this.#reject(event.otherVersion, event.error) : event.error)
    if (!isServerHello(event)) return
    await this.#answer(event, () => {
      if (event.mcpId === server.mcpId && event.identityEd25519Pub === server.identityEd25519Pub) return
      throw new SealwireError('identity_mismatch', 'This socket already serves another server')
    }).catch((error: Error) => this.#link.signal.aborted || this.#link.drop(error))
  }

  async #answer<T>(hello: HelloFrameFromServer, admit: () => T): Promise<Awaited<T>> {
    try {
      await this.#verify(hello)
      const admission = await admit()
      await this.#sendReady(hello)
      this.#answered.add(hello.sessionPub)
      return admission
    } catch (error) {
      // Tell the server why it was refused, unless a person said no.
      throw error instanceof SealwireError && error.code !== 'not_approved'
        ? this.#reject(hello, error)
        : error
    }
  }

  async #verify(hello: HelloFrameFromServer): Promise<void> {
    if (hello.answersExtNonce !== this.#own.sessionNonce)
      throw new SealwireError('replayed', 'The hello answers another connection')
    if (this.#answered.has(hello.sessionPub))
      throw new SealwireError('replayed', 'The hello was answered before')
    enforce(strictServerHello, hello, 'hello')
    const { nonce, verifier } = readPeerKeys(hello, this.#settings.provider)
    await requireSignature(
      verifier,
      hello,
      helloSignaturePayload(hello.mcpId, nonce, readBytes(hello, 'sessionPub'), this.#nonce),
    )
  }

  async #trust(hello: HelloFrameFromServer): Promise<Pairing> {
    const { pins } = this.#settings
    const pinKey = encodeHex(await sha256(readBytes(hello, 'identityX25519Pub')))
    const pairing = await describePairing(hello, this.#own)
    const reason = reasonToAsk(await readPin<ServerPin>(pins, pinKey, serverPin), hello)
    if (!reason) return pairing
    this.#link.send({ type: 'pair-pending', mcpId: hello.mcpId, pairCode: pairing.pairCode })
    await requireApproval(this.#link, this.#settings, pairing, reason)
    const pin: ServerPin = {
      serverName: hello.serverName,
      identityEd25519Pub: hello.identityEd25519Pub,
      scope: pairing.scope,
    }
    await writePin(pins, pinKey, pin)
    return pairing
  }

  #sendReady(hello: HelloFrameFromServer): Promise<void> {
    const { own, provider } = this.#settings
    const serverNonce = readBytes(hello, 'sessionNonce')
    const serverKey = readBytes(hello, 'sessionPub')
    return withEphemeralKey(async (ephemeral) => {
      const transcript = await transcriptHash(serverNonce, this.#nonce, serverKey, ephemeral.publicKey)
      const cipher = await deriveCipher(provider, ephemeral, serverKey, transcript)
      const signature = await own.signer.sign(
        readySignaturePayload(serverNonce, this.#nonce, ephemeral.publicKey, serverKey),
      )
      this.#link.useChannel(new Channel(cipher, hello.mcpId, 'e2s'))
      this.#link.send({
        type: 'ready',
        mcpId: hello.mcpId,
        extensionSessionPub: encodeBase64(ephemeral.publicKey),
        mcpSessionPub: hello.sessionPub,
        sessionSig: encodeBase64(signature),
      })
    })
  }

  /**
   * Sends `hello-rejected`, but only to a server that lists it in `accepts`. Older servers fail on a frame type
   * that they do not know.
   */
  #reject(
    { mcpId, accepts }: { mcpId: string | null; accepts?: string[] },
    error: SealwireError,
  ): SealwireError {
    const reason = error.code === 'store_unavailable' ? error.code : error.message.slice(0, MAX_REASON_LENGTH)
    if (mcpId && accepts?.includes('hello-rejected'))
      this.#link.send({ type: 'hello-rejected', mcpId, reason })
    return error
  }
}
