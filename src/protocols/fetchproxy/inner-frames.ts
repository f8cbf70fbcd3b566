// The frames that travel sealed.
import type { Capability } from './frames.js'

/** @inline */
type StringMap = Record<string, string>

/** The HTTP request that a `fetch` asks the extension to make. */
export interface FetchInit {
  url: string
  method: string
  /** The tab from which the request is made. */
  tabUrl: string
  headers?: StringMap
  body?: string
  /** Needs the capability `fetch_in_page`. */
  inPage?: boolean
  credentials?: 'include' | 'omit'
}

/** The older form of `read_cookies`, which names a tab and gets its cookies as one string. */
export interface ReadCookiesInitLegacy {
  tabUrl: string
}

/** The form of `read_cookies` that names an origin and the cookies to read. */
export interface ReadCookiesInitV3 {
  origin: string
  keys: string[]
  path?: string
}

/** The arguments of `read_cookies`, in either form. */
export type ReadCookiesInit = ReadCookiesInitLegacy | ReadCookiesInitV3

/** One cookie for `write_cookies` to set. */
export interface WriteCookieDecl {
  name: string
  value: string
}

/** The cookies that `write_cookies` sets, and their origin. */
export interface WriteCookiesInit {
  origin: string
  cookies: WriteCookieDecl[]
  path?: string
}

/** The keys that `read_local_storage` or `read_session_storage` reads. */
export interface ReadStorageInit {
  origin: string
  keys: string[]
  /** By the key under which each result comes back, as JSON text. */
  pointers?: Record<string, { storageKey: string; jsonPointer: string }>
}

/** The store and the keys that `read_indexed_db` reads. */
export interface ReadIndexedDbInit {
  origin: string
  database: string
  store: string
  keys: string[]
}

/** The host and path whose redirect `capture_redirect` waits for. */
export interface CaptureRedirectInit {
  host: string
  path?: string
  timeoutMs?: number
}

/** The header that `capture_request_header` waits for, and the host and path of its request. */
export interface CaptureRequestHeaderInit extends CaptureRedirectInit {
  headerName: string
}

/** The declared selectors that `read_dom` reads, by name. */
export interface ReadDomInit {
  origin: string
  names: string[]
}

/** The declared list that `read_dom_list` reads, by name. */
export interface ReadDomListInit {
  origin: string
  name: string
}

/** The declared operation that `graphql_query` runs, and its variables. */
export interface GraphqlQueryInit {
  name: string
  variables: Record<string, unknown>
  tabUrl?: string
}

/** The URL that `download` saves as a file. */
export interface DownloadInit {
  url: string
  filename?: string
  timeoutMs?: number
}

/** The file that a `download` saved. */
export interface DownloadResult {
  path: string
  /** Zero if the size is unknown. */
  bytes: number
  mime?: string
  finalUrl?: string
}

interface Operations {
  fetch: { init: FetchInit; result: { status: number; url: string; body: string } }
  read_cookies: {
    init: ReadCookiesInit
    result: { cookies: string; values?: never } | { values: StringMap; cookies?: never }
  }
  write_cookies: { init: WriteCookiesInit; result: { written: string[] } }
  read_local_storage: { init: ReadStorageInit; result: { values: StringMap } }
  read_session_storage: { init: ReadStorageInit; result: { values: StringMap } }
  read_indexed_db: { init: ReadIndexedDbInit; result: { values: Record<string, unknown> } }
  capture_request_header: { init: CaptureRequestHeaderInit; result: { value: string } }
  capture_redirect: { init: CaptureRedirectInit; result: { value: string } }
  read_dom: { init: ReadDomInit; result: { values: StringMap } }
  read_dom_list: { init: ReadDomListInit; result: { rows: StringMap[] } }
  graphql_query: { init: GraphqlQueryInit; result: { data: Record<string, unknown> } }
  download: { init: DownloadInit; result: { value: DownloadResult } }
}

/** The name of an operation that a server can request. */
export type Op = keyof Operations
/** The arguments of an operation. */
export type InitOf<O extends Op> = Operations[O]['init']
/** What an operation gives when it succeeds. */
export type ResultOf<O extends Op> = Operations[O]['result']

/** Asks the peer to show that it is still there. */
export interface InnerPing {
  type: 'ping'
}

/** Answers a ping. */
export interface InnerPong {
  type: 'pong'
}

/** A server's request for one operation. Its answer has the same `id`. */
export type InnerRequest<O extends Op = Op> = {
  [K in O]: { type: 'request'; id: number; op: K; init: InitOf<K> }
}[O]

/** The extension's answer to a request that succeeded. One that names no `op` answers a fetch. */
export type InnerResponseOk<O extends Op = Op> = {
  [K in O]: { type: 'response'; id: number; ok: true } & (K extends 'fetch' ? { op?: K } : { op: K }) &
    ResultOf<K>
}[O]

/** The extension's answer to a request that it refused, or that failed. */
export interface InnerResponseError {
  type: 'response'
  id: number
  ok: false
  error: string
  op?: Capability | Op
  code?: string
}

/** Any frame that travels sealed inside an `EncryptedFrame`. */
export type InnerFrame = InnerPing | InnerPong | InnerRequest | InnerResponseOk | InnerResponseError
/** An inner frame, or the bytes that `encodeInnerFrame` gave for it. */
export type InnerFrameOrPlaintext = InnerFrame | Uint8Array

/** Asks the extension to make an HTTP request. */
export type InnerRequestFetch = InnerRequest<'fetch'>
/** Asks the extension for cookies. */
export type InnerRequestReadCookies = InnerRequest<'read_cookies'>
/** Asks the extension to set cookies. */
export type InnerRequestWriteCookies = InnerRequest<'write_cookies'>
/** Asks the extension for values from an origin's `localStorage`. */
export type InnerRequestReadLocalStorage = InnerRequest<'read_local_storage'>
/** Asks the extension for values from an origin's `sessionStorage`. */
export type InnerRequestReadSessionStorage = InnerRequest<'read_session_storage'>
/** Asks the extension for values from an IndexedDB store. */
export type InnerRequestReadIndexedDb = InnerRequest<'read_indexed_db'>
/** Asks the extension for a header of a request that the browser makes. */
export type InnerRequestCaptureRequestHeader = InnerRequest<'capture_request_header'>
/** Asks the extension where a request of the browser is redirected to. */
export type InnerRequestCaptureRedirect = InnerRequest<'capture_redirect'>
/** Asks the extension for declared elements of a page. */
export type InnerRequestReadDom = InnerRequest<'read_dom'>
/** Asks the extension for a declared list of elements, as rows. */
export type InnerRequestReadDomList = InnerRequest<'read_dom_list'>
/** Asks the extension to run a declared GraphQL operation. */
export type InnerRequestGraphqlQuery = InnerRequest<'graphql_query'>
/** Asks the extension to save a URL as a file. */
export type InnerRequestDownload = InnerRequest<'download'>

/** Answers `fetch` with the response's status, URL and body. */
export type InnerResponseFetchOk = InnerResponseOk<'fetch'>
/** Answers `read_cookies` with one string of cookies, or with their values by name. */
export type InnerResponseReadCookiesOk = InnerResponseOk<'read_cookies'>
/** Answers `write_cookies` with the names that were written. */
export type InnerResponseWriteCookiesOk = InnerResponseOk<'write_cookies'>
/** Answers `read_local_storage` with the values by key. */
export type InnerResponseReadLocalStorageOk = InnerResponseOk<'read_local_storage'>
/** Answers `read_session_storage` with the values by key. */
export type InnerResponseReadSessionStorageOk = InnerResponseOk<'read_session_storage'>
/** Answers `read_indexed_db` with the values by key. */
export type InnerResponseReadIndexedDbOk = InnerResponseOk<'read_indexed_db'>
/** Answers `capture_request_header` with the header's value. */
export type InnerResponseCaptureRequestHeaderOk = InnerResponseOk<'capture_request_header'>
/** Answers `capture_redirect` with the redirect's target. */
export type InnerResponseCaptureRedirectOk = InnerResponseOk<'capture_redirect'>
/** Answers `read_dom` with the values by name. */
export type InnerResponseReadDomOk = InnerResponseOk<'read_dom'>
/** Answers `read_dom_list` with the rows. */
export type InnerResponseReadDomListOk = InnerResponseOk<'read_dom_list'>
/** Answers `graphql_query` with the operation's data. */
export type InnerResponseGraphqlQueryOk = InnerResponseOk<'graphql_query'>
/** Answers `download` with the file that was saved. */
export type InnerResponseDownloadOk = InnerResponseOk<'download'>
