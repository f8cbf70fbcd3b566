export type FetchproxyErrorCode = never
