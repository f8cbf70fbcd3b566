// The frames that travel sealed.
import type { Capability } from './frames.js'

type StringMap = Record<string, string>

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

export interface ReadCookiesInitLegacy {
  tabUrl: string
}

export interface ReadCookiesInitV3 {
  origin: string
  keys: string[]
  path?: string
}

export type ReadCookiesInit = ReadCookiesInitLegacy | ReadCookiesInitV3

export interface WriteCookieDecl {
  name: string
  value: string
}

export interface WriteCookiesInit {
  origin: string
  cookies: WriteCookieDecl[]
  path?: string
}

export interface ReadStorageInit {
  origin: string
  keys: string[]
  /** By the key under which each result comes back, as JSON text. */
  pointers?: Record<string, { storageKey: string; jsonPointer: string }>
}

export interface ReadIndexedDbInit {
  origin: string
  database: string
  store: string
  keys: string[]
}

export interface CaptureRedirectInit {
  host: string
  path?: string
  timeoutMs?: number
}

export interface CaptureRequestHeaderInit extends CaptureRedirectInit {
  headerName: string
}

export interface ReadDomInit {
  origin: string
  names: string[]
}

export interface ReadDomListInit {
  origin: string
  name: string
}

export interface GraphqlQueryInit {
  name: string
  variables: Record<string, unknown>
  tabUrl?: string
}

export interface DownloadInit {
  url: string
  filename?: string
  timeoutMs?: number
}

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

export type Op = keyof Operations
export type InitOf<O extends Op> = Operations[O]['init']
export type ResultOf<O extends Op> = Operations[O]['result']

export interface InnerPing {
  type: 'ping'
}

export interface InnerPong {
  type: 'pong'
}

export type InnerRequest<O extends Op = Op> = {
  [K in O]: { type: 'request'; id: number; op: K; init: InitOf<K> }
}[O]

/** A success that names no `op` answers a fetch. */
export type InnerResponseOk<O extends Op = Op> = {
  [K in O]: { type: 'response'; id: number; ok: true } & (K extends 'fetch' ? { op?: K } : { op: K }) &
    ResultOf<K>
}[O]

export interface InnerResponseError {
  type: 'response'
  id: number
  ok: false
  error: string
  op?: Capability | Op
  code?: string
}

export type InnerFrame = InnerPing | InnerPong | InnerRequest | InnerResponseOk | InnerResponseError
export type InnerFrameOrPlaintext = InnerFrame | Uint8Array

export type InnerRequestFetch = InnerRequest<'fetch'>
export type InnerRequestReadCookies = InnerRequest<'read_cookies'>
export type InnerRequestWriteCookies = InnerRequest<'write_cookies'>
export type InnerRequestReadLocalStorage = InnerRequest<'read_local_storage'>
export type InnerRequestReadSessionStorage = InnerRequest<'read_session_storage'>
export type InnerRequestReadIndexedDb = InnerRequest<'read_indexed_db'>
export type InnerRequestCaptureRequestHeader = InnerRequest<'capture_request_header'>
export type InnerRequestCaptureRedirect = InnerRequest<'capture_redirect'>
export type InnerRequestReadDom = InnerRequest<'read_dom'>
export type InnerRequestReadDomList = InnerRequest<'read_dom_list'>
export type InnerRequestGraphqlQuery = InnerRequest<'graphql_query'>
export type InnerRequestDownload = InnerRequest<'download'>

export type InnerResponseFetchOk = InnerResponseOk<'fetch'>
export type InnerResponseReadCookiesOk = InnerResponseOk<'read_cookies'>
export type InnerResponseWriteCookiesOk = InnerResponseOk<'write_cookies'>
export type InnerResponseReadLocalStorageOk = InnerResponseOk<'read_local_storage'>
export type InnerResponseReadSessionStorageOk = InnerResponseOk<'read_session_storage'>
export type InnerResponseReadIndexedDbOk = InnerResponseOk<'read_indexed_db'>
export type InnerResponseCaptureRequestHeaderOk = InnerResponseOk<'capture_request_header'>
export type InnerResponseCaptureRedirectOk = InnerResponseOk<'capture_redirect'>
export type InnerResponseReadDomOk = InnerResponseOk<'read_dom'>
export type InnerResponseReadDomListOk = InnerResponseOk<'read_dom_list'>
export type InnerResponseGraphqlQueryOk = InnerResponseOk<'graphql_query'>
export type InnerResponseDownloadOk = InnerResponseOk<'download'>
