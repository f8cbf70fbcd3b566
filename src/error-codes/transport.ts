export type TransportErrorCode = 'body_consumed' | 'too_many_redirects'
