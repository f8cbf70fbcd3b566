export type StoreErrorCode =
  /** A database or key layout belongs to something else, or to a newer Sealwire. */
  | 'unsupported_store'
  /** The store may drop entries early, so it cannot be relied on. */
  | 'store_evicts'
  | 'no_signing_key'
  | 'invalid_key_document'
