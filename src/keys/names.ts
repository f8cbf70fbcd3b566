import { isBlank } from '../envelope/validate.js'
import { MAX_ID_LENGTH } from '../replay/store.js'
import { invalidArgument } from '../support/options.js'

/** Checks the sender and the keyId that name a key. */
export function requireKeyName(sender: string, keyId: string): void {
  if ([sender, keyId].every((name) => !isBlank(name) && name.length <= MAX_ID_LENGTH && name.isWellFormed()))
    return
  throw invalidArgument(
    `A key needs a sender and a keyId: text, not blank, of at most ${MAX_ID_LENGTH} characters`,
  )
}
