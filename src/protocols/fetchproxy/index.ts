export * from './encoding.js'
export * from './errors.js'
export * from './frames.js'
export type * from './inner-frames.js'
export * from './mcp-id.js'
export * from './origin.js'
export * from './public-suffix.js'
export * from './storage-keys.js'
export * from './transcript.js'
export {
  type RawKeyPair,
  aesGcmOpen,
  aesGcmSeal,
  ecdhX25519,
  ed25519Sign,
  ed25519Verify,
  generateEd25519,
  generateX25519,
  hkdfSha256,
  sha256,
} from './crypto.js'
export {
  AES_GCM_TAG_BYTES,
  MAX_FRAME_BYTES,
  type OpenFrameResult,
  encodeInnerFrame,
  frameAad,
  openEncryptedFrame,
  openEncryptedFrameDetailed,
  sealInnerFrame,
  sealedFrameWireBytes,
} from './seal.js'
export { peekHelloVersion, validateFrame } from './validate-frame.js'
export { validateInnerFrame } from './validate-inner.js'
export { validateCaptureHeaderDecls } from './validate-scope.js'
export { HOSTNAME_RE, assertCookiePath } from './values.js'

export type { WebSocketLike } from '../../internal/socket.js'
export { type ExtensionSessionOptions, openExtensionSession } from './session/extension.js'
export { type Identity, generateIdentity } from './session/identity.js'
export type { ApprovalRequest, Pairing, Session, SessionOptions } from './session/options.js'
export type { PinStore } from './session/pins.js'
export type { RequestOptions } from './session/requester.js'
export type { HandlerContext, Handlers } from './session/responder.js'
export { type ServerSession, type ServerSessionOptions, openServerSession } from './session/server.js'
