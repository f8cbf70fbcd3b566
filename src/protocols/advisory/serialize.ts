import { sha256Hex } from '#sha256'
import { CanonicalSerializationError } from '../../canonical/error.js'
import { canonicalBytes, canonicalize } from '../../canonical/value.js'
import { SealwireError } from '../../errors.js'
import type { Bytes } from '../../internal/bytes.js'
import type { Advisory, AdvisoryCheck, AdvisoryResult, AdvisoryRole } from './schema.js'

/** What `computeDecisionHash` puts between the fields that it hashes. */
export const HASH_FIELD_SEPARATOR = '||'

/** Thrown for a value that has no canonical form. `cause.path` says where the value is. */
export class AdvisorySerializationError extends SealwireError {
  override name = 'AdvisorySerializationError'
  declare readonly cause: CanonicalSerializationError

  constructor(what: string, cause: CanonicalSerializationError) {
    super(cause.code, `Cannot serialize ${what}: ${cause.message}`, { cause })
  }
}

function serialize<T>(what: string, value: unknown, write: (value: unknown, profile: 'integers') => T): T {
  try {
    return write(value, 'integers')
  } catch (error) {
    throw error instanceof CanonicalSerializationError ? new AdvisorySerializationError(what, error) : error
  }
}

/**
 * Computes an advisory's `decision_hash`, the SHA-256 by which duplicates are found. `input` is whatever the detector
 * examined.
 */
export function computeDecisionHash(
  role: AdvisoryRole,
  check: AdvisoryCheck,
  input: unknown,
  result: AdvisoryResult,
): string {
  const fields = [role, check, serialize('the input', input, canonicalize), result]
  return sha256Hex(fields.join(HASH_FIELD_SEPARATOR))
}

/**
 * Writes an advisory as canonical JSON in UTF-8, with bigints as bare digits. It does not validate: `AdvisorySchema`
 * does.
 */
export function serializeAdvisory(advisory: Advisory): Bytes {
  return serialize('the advisory', advisory, canonicalBytes)
}
