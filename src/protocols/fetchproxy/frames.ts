// The frames that travel in the clear. Keys, nonces and signatures in them are standard base64.

export const PROTOCOL_VERSION = 4

const CAPABILITIES = [
  'fetch',
  'fetch_in_page',
  'read_cookies',
  'write_cookies',
  'read_local_storage',
  'read_session_storage',
  'read_indexed_db',
  'capture_request_header',
  'capture_redirect',
  'read_dom',
  'read_dom_list',
  'download',
  'graphql',
] as const

export type Capability = (typeof CAPABILITIES)[number]

export const KNOWN_CAPABILITIES: ReadonlySet<Capability> = /* @__PURE__ */ new Set(CAPABILITIES)

export type Platform = 'chrome' | 'safari' | 'firefox'

/** A frame's direction of travel: server to extension, or back. */
export type Direction = 's2e' | 'e2s'

export interface CaptureHeaderDecl {
  host: string
  /** Absent means every path. */
  path?: string
  headerName: string
}

export interface IndexedDbScopeDecl {
  origin: string
  database: string
  store: string
  keys: string[]
}

export interface StoragePointerDecl {
  key: string
  jsonPointer: string
}

export interface DomSelectorDecl {
  name: string
  selector: string
  attribute?: string
}

export interface DomListSelectorDecl {
  name: string
  itemSelector: string
  fields: { name: string; selector?: string; attribute?: string }[]
  maxItems?: number
}

export interface GraphqlOpDeclaration {
  name: string
  operationName: string
}

/** Everything that a server asks permission to do. A list that is absent allows nothing. */
export interface Scope {
  /** Each one includes its subdomains. */
  domains: string[]
  /** Absent means `['fetch']`. */
  capabilities?: Capability[]
  cookieKeys?: string[]
  localStorageKeys?: string[]
  sessionStorageKeys?: string[]
  captureHeaders?: CaptureHeaderDecl[]
  indexedDbScopes?: IndexedDbScopeDecl[]
  localStoragePointers?: StoragePointerDecl[]
  sessionStoragePointers?: StoragePointerDecl[]
  domSelectors?: DomSelectorDecl[]
  domListSelectors?: DomListSelectorDecl[]
  graphqlOps?: GraphqlOpDeclaration[]
}

interface Hello {
  type: 'hello'
  protocolVersion: typeof PROTOCOL_VERSION
  version: string
  identityX25519Pub: string
  identityEd25519Pub: string
  sessionNonce: string
  /** The optional frame types that the sender understands. */
  accepts?: string[]
}

export interface HelloFrameFromServer extends Hello, Scope {
  role: 'server'
  mcpId: string
  serverName: string
  sessionPub: string
  answersExtNonce: string
  sessionSig: string
}

export interface HelloFrameFromExtension extends Hello {
  role: 'extension'
  platform: Platform
  extensionId: string
  unavailableCapabilities?: string[]
}

export type HelloFrame = HelloFrameFromServer | HelloFrameFromExtension

export interface ReadyFrame {
  type: 'ready'
  mcpId: string
  extensionSessionPub: string
  mcpSessionPub: string
  sessionSig: string
}

export interface EncryptedFrame {
  type: 'frame'
  mcpId: string
  seq: number
  iv: string
  ciphertext: string
}

export interface PairPendingFrame {
  type: 'pair-pending'
  mcpId: string
  pairCode: string
}

export interface HelloRejectedFrame {
  type: 'hello-rejected'
  mcpId: string
  reason: string
}

export interface ExtensionDisconnectedFrame {
  type: 'extension-disconnected'
}

export interface PeerGoneFrame {
  type: 'peer-gone'
  mcpId: string
}

export type Frame =
  | HelloFrame
  | ReadyFrame
  | EncryptedFrame
  | PairPendingFrame
  | HelloRejectedFrame
  | ExtensionDisconnectedFrame
  | PeerGoneFrame

export interface HelloVersionPeek {
  protocolVersion: number
  mcpId: string | null
  accepts: string[]
}
