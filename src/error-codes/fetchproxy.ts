export type FetchproxyErrorCode =
  'decrypt_failed' | 'identity_mismatch' | 'not_approved' | 'request_failed' | 'busy'
