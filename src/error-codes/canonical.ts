export type CanonicalErrorCode = never
