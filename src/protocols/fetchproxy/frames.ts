// The frames that travel in the clear. Keys, nonces and signatures in them are standard base64.

/** The version of fetchproxy's protocol that this entry speaks. */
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

/**
 * A kind of request that a server may ask permission for.
 *
 * @useDeclaredType
 */
export type Capability = (typeof CAPABILITIES)[number]

/** Every capability that a scope may name. */
export const KNOWN_CAPABILITIES: ReadonlySet<Capability> = /* @__PURE__ */ new Set(CAPABILITIES)

/** The browser that an extension runs in. */
export type Platform = 'chrome' | 'safari' | 'firefox'

/** A frame's direction of travel: server to extension, or back. */
export type Direction = 's2e' | 'e2s'

/** A request header that a server asks permission to capture. */
export interface CaptureHeaderDecl {
  host: string
  /** Absent means every path. */
  path?: string
  headerName: string
}

/** The keys of an IndexedDB store that a server asks permission to read. */
export interface IndexedDbScopeDecl {
  origin: string
  database: string
  store: string
  keys: string[]
}

/** A part of a stored JSON value that a server asks permission to read. */
export interface StoragePointerDecl {
  key: string
  jsonPointer: string
}

/** An element of a page that a server asks permission to read. Requests refer to it by `name`. */
export interface DomSelectorDecl {
  name: string
  selector: string
  attribute?: string
}

/** A list of elements that a server asks permission to read as rows. Requests refer to it by `name`. */
export interface DomListSelectorDecl {
  name: string
  itemSelector: string
  fields: { name: string; selector?: string; attribute?: string }[]
  maxItems?: number
}

/** A GraphQL operation that a server asks permission to run. Requests refer to it by `name`. */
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

/** The server's handshake frame, with its keys, its signature and the scope that it asks for. */
export interface HelloFrameFromServer extends Hello, Scope {
  role: 'server'
  mcpId: string
  serverName: string
  sessionPub: string
  answersExtNonce: string
  sessionSig: string
}

/** The extension's first frame, with its identity and its nonce. */
export interface HelloFrameFromExtension extends Hello {
  role: 'extension'
  platform: Platform
  extensionId: string
  unavailableCapabilities?: string[]
}

/** Either side's hello. Tell them apart by `role`. */
export type HelloFrame = HelloFrameFromServer | HelloFrameFromExtension

/** The extension's signed answer to a server's hello, with its key for the session. */
export interface ReadyFrame {
  type: 'ready'
  mcpId: string
  extensionSessionPub: string
  mcpSessionPub: string
  sessionSig: string
}

/** An inner frame as it travels, sealed under the session's key. */
export interface EncryptedFrame {
  type: 'frame'
  mcpId: string
  seq: number
  iv: string
  ciphertext: string
}

/** Tells the server that the extension waits for a person to approve the pair code. */
export interface PairPendingFrame {
  type: 'pair-pending'
  mcpId: string
  pairCode: string
}

/** Tells the server that its hello was refused, and why. */
export interface HelloRejectedFrame {
  type: 'hello-rejected'
  mcpId: string
  reason: string
}

/** Tells a server that the extension has disconnected. */
export interface ExtensionDisconnectedFrame {
  type: 'extension-disconnected'
}

/** Tells the extension that the server with this `mcpId` has gone. */
export interface PeerGoneFrame {
  type: 'peer-gone'
  mcpId: string
}

/** Any frame that travels on the socket. Its keys, nonces and signatures are standard base64. */
export type Frame =
  | HelloFrame
  | ReadyFrame
  | EncryptedFrame
  | PairPendingFrame
  | HelloRejectedFrame
  | ExtensionDisconnectedFrame
  | PeerGoneFrame

/** What `peekHelloVersion` reads from a hello. None of it is verified. */
export interface HelloVersionPeek {
  protocolVersion: number
  mcpId: string | null
  accepts: string[]
}
