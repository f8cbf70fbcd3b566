import { decodeUtf8, encodeUtf8 } from '../../src/internal/utf8.js'
import { randomBytes } from '../../src/internal/random.js'
import { decryptPayload, encryptPayload, unwrapDataKey } from '../../src/protocols/vault/encryption.js'
import { repoPath } from '../../src/protocols/vault/http.js'
import type { Member } from '../../src/protocols/vault/identity.js'
import {
  type CreateRequest,
  type EncryptedEnvelope,
  KEY_BYTES,
  type MemberEntry,
  SCHEME_ID,
  findMember,
} from '../../src/protocols/vault/shapes.js'
import { entryFor } from '../../src/protocols/vault/trust.js'
import { type Answer, type Probe, type Redemption, expect, throwawayMember } from './probe.js'

/** Is in every plaintext, and so must be in nothing that the server holds. */
export const MARKER = 'sealwire-conformance-plaintext-marker'

/** What one check leaves for later ones. */
interface Findings {
  nonce: string
  redemption: Redemption
  ownerToken: string
  pulled: Answer
  guestToken: string
  guestPull: Answer
  rotated: EncryptedEnvelope
}

export function envelopeOf(pulled: Answer): EncryptedEnvelope {
  const envelope = pulled.field('envelope') as EncryptedEnvelope | null | undefined
  expect(typeof envelope?.ciphertext === 'string' && typeof envelope.iv === 'string', 'there is no envelope')
  return envelope
}

export function rosterOf(members: unknown): MemberEntry[] {
  expect(Array.isArray(members), 'the manifest has no list of members')
  return members as MemberEntry[]
}

export async function unwrapFrom(pulled: Answer, member: Member): Promise<Uint8Array> {
  const manifest = pulled.field('manifest') as { members?: unknown } | undefined
  const entry = findMember(rosterOf(manifest?.members), await member.id())
  expect(entry, 'the member is not on the roster')
  return unwrapDataKey(entry.wrappedDataKey, member.x25519PrivateKey)
}

export async function expectMarker(pulled: Answer, dataKey: Uint8Array): Promise<void> {
  const plaintext = decodeUtf8(await decryptPayload(dataKey, envelopeOf(pulled)))
  expect(plaintext?.includes(MARKER), 'the plaintext is not what was stored')
}

/** One run: three new identities and a new repository. */
export class Scenario {
  readonly probe: Probe
  readonly owner = throwawayMember()
  readonly guest = throwawayMember()
  readonly stranger = throwawayMember()
  readonly repoId = crypto.randomUUID()
  readonly firstKey = randomBytes(KEY_BYTES)
  readonly secondKey = randomBytes(KEY_BYTES)
  readonly found: Partial<Findings> = {}

  constructor(probe: Probe) {
    this.probe = probe
  }

  need<Name extends keyof Findings>(name: Name): Findings[Name] {
    const finding = this.found[name]
    expect(finding, 'it builds on an earlier check that failed')
    return finding as Findings[Name]
  }

  #keyOf(keyEpoch: number): Uint8Array {
    return keyEpoch === 0 ? this.firstKey : this.secondKey
  }

  async entry(member: Member, keyEpoch: number): Promise<MemberEntry> {
    return entryFor(await member.publicKeys(), this.#keyOf(keyEpoch), keyEpoch)
  }

  envelope(payloadVersion: number, keyEpoch: number): Promise<EncryptedEnvelope> {
    const alt = { uuid: this.repoId, username: 'probe', accessToken: MARKER, type: 'OFFLINE', lastUsed: 0 }
    const plaintext = encodeUtf8(JSON.stringify({ alts: [alt], payloadVersion }))
    return encryptPayload(this.#keyOf(keyEpoch), { repoId: this.repoId, payloadVersion, keyEpoch }, plaintext)
  }

  async create(soleMember: Member, repoId: string = this.repoId): Promise<Answer> {
    const members = [await this.entry(soleMember, 0)]
    const request: CreateRequest = {
      manifest: { repoId, schemeId: SCHEME_ID, keyEpoch: 0, payloadVersion: 1, members },
      initialEnvelope: await this.envelope(1, 0),
    }
    return this.probe.send('/v1/repos', request, this.need('ownerToken'))
  }

  call(operation: string, fields: object, token = this.need('ownerToken')): Promise<Answer> {
    return this.probe.send(repoPath(this.repoId, operation), { repoId: this.repoId, ...fields }, token)
  }

  pull(knownPayloadVersion: number, token?: string): Promise<Answer> {
    return this.call('pull', { knownPayloadVersion }, token)
  }

  async pushVersionTwo(): Promise<Answer> {
    return this.call('push', { envelope: await this.envelope(2, 0), expectedPayloadVersion: 1 })
  }
}
