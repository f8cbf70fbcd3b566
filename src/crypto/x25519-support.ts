import { SealwireError } from '../errors.js'
import { x25519 } from './curves.js'

/** Throws `missing_dependency` unless X25519 works here. It derives a secret, since Bun could make keys long before. */
async function tryX25519(): Promise<void> {
  const basePoint = new Uint8Array(32).fill(9, 0, 1)
  try {
    await x25519(basePoint, basePoint)
  } catch (error) {
    const message = `${globalThis.navigator?.userAgent ?? 'This runtime'} has no X25519 in WebCrypto: use a newer version`
    throw new SealwireError('missing_dependency', message, { cause: (error as Error).cause })
  }
}

let isKnownToWork = false

/** For the start of a handshake, so that nobody is asked to approve one that must fail. */
export async function requireX25519(): Promise<void> {
  if (!isKnownToWork) await tryX25519()
  isKnownToWork = true
}

/** For the `catch` of an X25519 operation, so that a key is not blamed for what the runtime lacks. */
export async function explainX25519Failure(error: unknown): Promise<never> {
  await tryX25519()
  throw error
}
