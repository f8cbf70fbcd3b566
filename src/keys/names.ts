import { requireId } from '../internal/options.js'

/** Checks the sender and the keyId that name a key. */
export function requireKeyName(sender: string, keyId: string): void {
  requireId("A key's sender", sender)
  requireId("A key's keyId", keyId)
}
