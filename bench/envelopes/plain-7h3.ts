// The baseline: 7h3's specification written the obvious way, with JSON.stringify and WebCrypto.
import type { Envelope } from 'sealwire'
import type { Contender } from '../comparison.js'
import { inFlight } from '../jobs.js'
import { SECRET, type Workload, isFresh, signAll } from './shared.js'

const encoder = new TextEncoder()

export const importSecret = (): Promise<CryptoKey> =>
  crypto.subtle.importKey('raw', encoder.encode(SECRET), { name: 'HMAC', hash: 'SHA-256' }, false, [
    'sign',
    'verify',
  ])

function decodeSignature(text: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.from(atob(text.replaceAll('-', '+').replaceAll('_', '/')), (character) =>
    character.charCodeAt(0),
  )
}

async function receive(json: string, key: CryptoKey, seen: Map<string, number>): Promise<boolean> {
  const { header, body, signature } = JSON.parse(json) as Envelope
  const { messageId, nonce, recipient, sender, timestampMs, ttlMs, version } = header
  const nowMs = Date.now()
  if (
    version !== '7h3/0.1' ||
    recipient !== 'worker' ||
    timestampMs > nowMs + 30_000 ||
    timestampMs + ttlMs < nowMs
  )
    return false
  const canonical = JSON.stringify({
    body: {
      capability: body.capability,
      content: body.content,
      correlationId: body.correlationId,
      intent: body.intent,
    },
    header: { messageId, nonce, recipient, sender, timestampMs, ttlMs, version },
  })
  const isAuthentic = await crypto.subtle.verify(
    'HMAC',
    key,
    decodeSignature(signature!.value),
    encoder.encode(canonical),
  )
  return isAuthentic && isFresh(seen, { iss: sender, jti: messageId, nonce, exp: timestampMs + ttlMs })
}

export const plainReceiving =
  ({ contents }: Workload, width: number): Contender =>
  async () => {
    const wires = (await signAll(contents(), { format: 'json' })) as string[]
    const key = await importSecret()
    return {
      operations: wires.length,
      run() {
        const seen = new Map<string, number>()
        return inFlight(width, wires, (json) => receive(json, key, seen))
      },
    }
  }
