export type StoreErrorCode = never
