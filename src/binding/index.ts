export type { KeyAlgorithm } from '../crypto/keys.js'
export type { CryptoProvider, Signer, Verifier } from '../crypto/provider.js'
export type { Wire } from '../envelope/decode.js'
export type { Encoded, Format } from '../envelope/encode.js'
export type { Reason } from '../internal/fault.js'
export type { Algorithm, Envelope, EnvelopeHeader, Intent } from '../kernel/envelope-model.js'
export type { Keyring } from '../keys/keyring.js'
export type { Check } from '../messaging/checks.js'
export { type HeldLease, type RunOptions, type RunOutcome, checkLeaseTerms } from '../messaging/held-lease.js'
export type { RunningLease } from '../messaging/lease-keeper.js'
export type { Leased } from '../messaging/lease.js'
export type { Receiver } from '../messaging/receiver.js'
export type { Accepted, ReceiveResult, Rejection } from '../messaging/result.js'
export type { Sender } from '../messaging/sender.js'
export {
  type Binding,
  type BindingOptions,
  type BindingReceiver,
  type BindingSigner,
  type BoundMessage,
  type LeaseOptions,
  type ReceiveOptions,
  defineBinding,
  unbound,
} from './binding.js'
export { digestOf } from './digest.js'
export {
  type ImportedJwk,
  type PublishedJwk,
  importPublicJwk,
  publishedJwksOf,
  thumbprintKeyOf,
} from './jwk.js'
export {
  type FoundKey,
  type KeyFinder,
  type KeyQuery,
  type SenderKey,
  fixedAlgorithmOf,
  keyFinder,
  signingKeyOf,
} from './keys.js'
export { type JobRejection, type LeaseJobOptions, leaseJob } from './lease-job.js'
export {
  type ReceiverSettings,
  type SenderSettings,
  receiverSettings,
  refuse,
  refuseEncryption,
  refuseOneWayEncryption,
  senderSettings,
} from './parties.js'
export type {
  RecordBody,
  RecordSigner,
  RecordSignerOptions,
  RecordVerifier,
  RecordVerifierOptions,
} from './record-stream.js'
export {
  RECORD_HEADER_BYTES,
  type SignedRecord,
  encodeRecords,
  readRecord,
  recordHead,
  recordLengths,
  recordSize,
} from './records.js'
export { type ReplayGuard, type ReplayGuardOptions, createReplayGuard } from './replay-guard.js'
export { type SignJobOptions, signJob } from './sign-job.js'
