// What 7h3's bindings share. Their messages are plain: no capability says which binding one was signed for.
import {
  type Envelope,
  type Intent,
  type Receiver,
  type Sender,
  fixedAlgorithmOf,
  refuseEncryption,
  senderSettings,
  unbound,
} from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import { viewBytes } from '../../internal/bytes.js'
import { type Fault, mismatch } from '../../internal/fault.js'
import { parseJson } from '../../internal/json.js'
import type { OptionNames } from '../../internal/option-names.js'
import { invalidArgument, requireId, requireTtl } from '../../internal/options.js'

/** The signing options that all of 7h3's bindings share. */
export interface SignOptions {
  sender: Sender
  /** Without one, every receiver that trusts the sender takes the message once. */
  recipient?: string
  /** Default: the sender's `ttlMs` if it was given one, or else 7h3's for this binding. */
  ttlMs?: number
}

/** The verifying options that all of 7h3's bindings share. */
export interface VerifyOptions {
  receiver: Receiver
  /** The only sender to accept. Default: any that the receiver has a key for. */
  peer?: string
}

export const SIGN_OPTIONS: OptionNames<SignOptions> = {
  sender: ['privateKey', 'keyId', 'secret', 'sign', 'selfAgentId'],
  recipient: ['to', 'peer', 'peerAgentId'],
  ttlMs: ['expiresIn'],
}

export const VERIFY_OPTIONS: OptionNames<VerifyOptions> = {
  receiver: ['publicKey', 'keyRegistry', 'keys', 'receive', 'replayCache', 'strictTtl', 'nowMs'],
  peer: ['from', 'peerAgentId', 'expectedSender'],
}

export const optionalId = (name: string, id: unknown): string | undefined =>
  id === undefined ? undefined : requireId(name, id)

export function ttlFor(options: SignOptions, defaultMs: number): number {
  const settings = senderSettings(options?.sender)
  return requireTtl(options.ttlMs ?? settings.ttlMs ?? defaultMs)
}

export function checkVerifier(
  transport: string,
  options: VerifyOptions & { sender?: unknown; publicKey?: unknown },
): void {
  refuseEncryption(transport, { receiver: options?.receiver })
  // Passed over, these would let in senders that the caller meant to refuse.
  if (
    optionalId('peer', options.peer) === undefined &&
    (typeof options.sender === 'string' || options.publicKey)
  )
    throw invalidArgument('To accept only one sender, name it as peer. Its key belongs to the receiver')
}

export function requireEd25519(sender: Sender, alg: string | undefined = fixedAlgorithmOf(sender)): void {
  if (alg !== undefined && alg !== 'ED25519')
    throw new SealwireError(
      'invalid_key',
      '7h3 reads only Ed25519 here: give the sender a key from generateKeyPair()',
    )
}

/** Gives the `json` format. A keyring shows its algorithm only when it signs. */
export async function signEd25519(
  sender: Sender,
  message: Parameters<typeof unbound.signEnvelope>[1],
): Promise<string> {
  const envelope = await unbound.signEnvelope(sender, message)
  requireEd25519(sender, envelope.signature!.alg)
  return JSON.stringify(envelope)
}

/** What every binding checks of a verified message. */
export function originFault(
  { header, body }: Envelope,
  intent: Intent,
  peer: string | undefined,
): Fault | undefined {
  if (peer !== undefined && header.sender !== peer)
    return mismatch('The message is not from the expected peer')
  return body.intent === intent ? undefined : mismatch(`The message's intent is not ${intent}`)
}

/** Of 7h3's tasks only a WebSocket frame has a `correlationId`, so this keeps frames out of the other bindings. */
export function taskFault(envelope: Envelope, peer: string | undefined): Fault | undefined {
  if (envelope.body.correlationId === undefined) return originFault(envelope, 'TASK', peer)
  return mismatch('The message has a correlationId, so it was signed for another binding')
}

/** Text as it is, and anything else as JSON. */
export function contentOf(payload: unknown): string {
  if (viewBytes(payload)) throw invalidArgument('7h3 carries only text and JSON: send bytes as base64')
  const content = typeof payload === 'string' ? payload : (JSON.stringify(payload) as string | undefined)
  if (content === undefined) throw invalidArgument('The payload must be text, or a value that has JSON')
  // A value whose JSON is a string, such as a date, reaches the peer as text.
  return typeof payload !== 'string' && content.startsWith('"') ? (JSON.parse(content) as string) : content
}

/** Nothing signs whether content was text or a value, so all that parses counts as a value. */
export function payloadOf(content: string): unknown {
  const value = parseJson(content)
  return value === undefined ? content : value
}
