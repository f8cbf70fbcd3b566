import { type Advisory, computeDecisionHash, parseAdvisory, serializeAdvisory } from 'sealwire/advisory'
import { type AuditHead, verifyAuditChain } from 'sealwire/audit'
import { canonicalize, canonicalizeJson } from 'sealwire/canonical'
import { type KeyStatus, createKeyring, createWellKnownKeys, parseWellKnownKeys } from 'sealwire/keys'
import { decodeUtf8 } from '../../src/internal/utf8.js'
import { requireSame } from '../compare.js'
import { type Input, type Kinds, type Setup, wireOf } from '../setup.js'

type Decision = Pick<Advisory, 'role' | 'check' | 'result'> & { input: unknown }

interface KeyCase {
  sender: string
  status: KeyStatus
  notBeforeMs: number
  notAfterMs?: number
}

export const documentKinds: Kinds = {
  'canonical-json'(given: Input) {
    const text = decodeUtf8(canonicalizeJson(wireOf(given)))!
    requireSame('the form of the parsed value', canonicalize(JSON.parse(text)), text)
    return { text }
  },

  advisory: ({ text }: { text: string }) => ({ text: decodeUtf8(serializeAdvisory(parseAdvisory(text))) }),

  'decision-hash': ({ role, check, input, result }: Decision) => ({
    hash: computeDecisionHash(role, check, input, result),
  }),

  async 'audit-chain'({ lines, head }: { lines: string[]; head?: AuditHead }, { testKeys }: Setup) {
    const result = await verifyAuditChain(lines, testKeys.ED25519.publicKey, { head })
    return result.ok ? result.head : { error: result.reason }
  },

  async 'key-document'(given: KeyCase, { testKeys, nowMs }: Setup) {
    const records = Object.values(testKeys).map((key) => ({ ...key, ...given }))
    const document = await createWellKnownKeys(createKeyring(records, { now: () => nowMs }), [given.sender])
    // `retired` is optional, so the vectors do not ask for it.
    return { ...document, keys: document.keys.map(({ retired, ...key }) => key) }
  },

  'read-key-document': ({ text }: { text: string }) => parseWellKnownKeys(text),
}
