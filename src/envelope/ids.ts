import { isBlank } from './validate.js'
import { MAX_ID_LENGTH } from '../replay/store.js'
import { describeValue, invalidArgument } from '../support/options.js'

/** Checks a name that the caller chose: of a sender, a recipient or a key. */
export function requireId(name: string, id: unknown): string {
  if (typeof id === 'string' && !isBlank(id) && id.length <= MAX_ID_LENGTH && id.isWellFormed()) return id
  throw invalidArgument(
    `${name} must be well-formed text, not blank, of at most ${MAX_ID_LENGTH} characters, got ${describeValue(id)}`,
  )
}
