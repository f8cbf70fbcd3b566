// The limits that more than one layer enforces. docs/limits.md lists them for users.

/** The longest id, nonce or name, in UTF-16 code units. */
export const MAX_ID_LENGTH = 1024
/** The longest life of a message. */
export const MAX_TTL_MS = 86_400_000
export const DEFAULT_MAX_BYTES = 1_048_576
/** The most that `maxBytes` can be set to. */
export const LARGEST_MESSAGE_BYTES = 64 * 1_048_576
/** How long ago a delayed job may have been signed: 30 days of delay, and a day of life. */
export const MAX_JOB_AGE_MS = 31 * 86_400_000
