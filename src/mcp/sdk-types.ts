// The MCP SDK's messages and transports, described by shape. Both of its versions fit, and neither need be installed.

export type RequestId = string | number

export interface Payload {
  [name: string]: unknown
  _meta?: { [name: string]: unknown; progressToken?: string | number | undefined } | undefined
}

export interface JSONRPCNotification {
  jsonrpc: '2.0'
  method: string
  params?: Payload | undefined
}

export interface JSONRPCRequest extends JSONRPCNotification {
  id: RequestId
}

export interface JSONRPCResultResponse {
  jsonrpc: '2.0'
  id: RequestId
  result: { [name: string]: unknown; _meta?: Record<string, unknown> | undefined }
}

export interface JSONRPCErrorResponse {
  jsonrpc: '2.0'
  id?: RequestId | undefined
  error: { code: number; message: string; data?: unknown }
}

export type JSONRPCResponse = JSONRPCResultResponse | JSONRPCErrorResponse
export type JSONRPCMessage = JSONRPCRequest | JSONRPCNotification | JSONRPCResponse

export interface AuthInfo {
  token: string
  clientId: string
  scopes: string[]
}

export interface MessageExtraInfo {
  authInfo?: AuthInfo
}

export interface TransportSendOptions {
  relatedRequestId?: RequestId | undefined
  resumptionToken?: string | undefined
  onresumptiontoken?: ((token: string) => void) | undefined
  headers?: Readonly<Record<string, string>> | undefined
  requestSignal?: AbortSignal | undefined
  onRequestStreamEnd?: (() => void) | undefined
}

/** Taken from a method, so that the SDK's own, more detailed message types fit in both directions. */
type MessageHandler = { handle(message: JSONRPCMessage, extra?: MessageExtraInfo): void }['handle']

export interface Transport {
  start(): Promise<void>
  send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void>
  close(): Promise<void>
  onmessage?: MessageHandler | undefined
  onerror?: ((error: Error) => void) | undefined
  onclose?: (() => void) | undefined
  sessionId?: string | undefined
  readonly hasPerRequestStream?: boolean | undefined
  setProtocolVersion?: ((version: string) => void) | undefined
  setSupportedProtocolVersions?: ((versions: string[]) => void) | undefined
}
