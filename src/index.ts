// A bundle keeps this order, in which it gzips best. Above all, the embedded core must lead.
export { backend, useBackend } from './kernel/backend.js'
export type { Bytes, BytesLike } from './internal/bytes.js'
export type { KeyInput } from './crypto/key-formats.js'
export {
  type KeyAlgorithm,
  type SigningMaterial,
  type VerificationMaterial,
  generateKeyPair,
  generateSecret,
} from './crypto/keys.js'
export type { CryptoProvider } from './crypto/provider.js'
export {
  type MemoryReplayStore,
  type MemoryReplayStoreOptions,
  createMemoryReplayStore,
} from './replay/memory-store.js'
export { webCrypto } from './crypto/web-crypto.js'
export { type EnvelopeInput, type MessageBody, createEnvelope } from './envelope/create.js'
export type { DecodeOptions, Wire } from './envelope/decode.js'
export type { Encoded, EnvelopeCodec, Format } from './envelope/encode.js'
export type { RejectionCode } from './errors.js'
export { type ErrorCode, SealwireError } from './errors.js'
export type {
  Algorithm,
  Envelope,
  EnvelopeBody,
  EnvelopeHeader,
  Intent,
  Signature,
} from './kernel/envelope-model.js'
export type { Backend } from './kernel/kernel.js'
export type { KeyResolver, SignatureLabel, SigningKey, SigningKeySource, TrustedKey } from './keys/types.js'
export {
  type DecodeResult,
  type Diagnostic,
  canonicalizeEnvelope,
  decodeEnvelope,
  decodeEnvelopeBatch,
  encodeEnvelope,
  encodeEnvelopeBatch,
  validateEnvelope,
} from './protocols/7h3/codec.js'
export {
  type ReceiveEnvelopeOptions,
  type ReceiveEnvelopeResult,
  receiveEnvelope,
  receiveEnvelopeBatch,
} from './protocols/7h3/receive.js'
export {
  signEnvelopeEd25519,
  signEnvelopeHmac,
  verifyEnvelopeEd25519,
  verifyEnvelopeHmac,
} from './protocols/7h3/signing.js'
export type { Check } from './messaging/checks.js'
export type { BatchOptions, Message } from './messaging/signer.js'
export { type Receiver, type ReceiverOptions, createReceiver } from './messaging/receiver.js'
export type { Accepted, ReceiveResult, Rejection, RejectionPhase } from './messaging/result.js'
export { type Sender, type SenderOptions, createSender } from './messaging/sender.js'
export type { Telemetry, TelemetryEvent, TelemetryPhase } from './messaging/telemetry.js'
export type { ClaimStatus, Lease, ReplayEntry, ReplayStore } from './replay/store.js'
