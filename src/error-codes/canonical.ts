export type CanonicalErrorCode =
  | 'invalid_json'
  | 'duplicate_key'
  | 'lone_surrogate'
  | 'invalid_number'
  | 'unsupported_value'
  | 'cycle'
  | 'too_deep'
