export type TransportErrorCode = never
