// The checks of AVP 0.4, section 11, in the order in which they must run.
import { decodeBase64 } from '../../src/internal/base64.js'
import { equalBytes } from '../../src/internal/bytes.js'
import { encodeHex } from '../../src/internal/hex.js'
import { encodeUtf8 } from '../../src/internal/utf8.js'
import { decryptPayload } from '../../src/protocols/vault/encryption.js'
import { repoPath } from '../../src/protocols/vault/http.js'
import { findMember } from '../../src/protocols/vault/shapes.js'
import { expect, expectFields, expectRefusal, expectStatus } from './probe.js'
import { MARKER, type Scenario, envelopeOf, expectMarker, rosterOf, unwrapFrom } from './scenario.js'

export interface Check {
  section: number
  name: string
  /** Throws to fail. */
  run(scenario: Scenario): unknown
}

const check = (section: number, name: string, run: Check['run']): Check => ({ section, name, run })

const LOGIN: Check[] = [
  check(3, 'a challenge has a nonce of at least 32 bytes', async ({ probe, owner, found }) => {
    found.nonce = await probe.challenge(owner)
    const { length } = decodeBase64(found.nonce)!
    expect(length >= 32, `the nonce has ${length} bytes`)
  }),
  check(3, 'a signed nonce yields a token', async (scenario) => {
    const { probe, owner, found } = scenario
    found.redemption = await probe.sign(owner, scenario.need('nonce'))
    found.ownerToken = await probe.token(found.redemption)
  }),
  check(3, 'a nonce works only once', async (scenario) => {
    scenario.need('ownerToken')
    expectRefusal(await scenario.probe.redeem(scenario.need('redemption')))
  }),
  check(3, "a signature over the nonce's text is refused", async ({ probe, owner }) => {
    const nonce = await probe.challenge(owner)
    expectRefusal(await probe.redeem(await probe.sign(owner, nonce, encodeUtf8(nonce))))
  }),
  check(3, 'a call without a token gets 401', async ({ probe }) => {
    expectStatus(await probe.send('/v1/repos', { manifest: {}, initialEnvelope: {} }), 401)
  }),
]

const PAYLOAD: Check[] = [
  check(6, 'a member creates a repository', async (scenario) => {
    const created = await scenario.create(scenario.owner)
    expect(rosterOf(created.field('members')).length === 1, 'expected one member')
  }),
  check(6, 'creating one for someone else gets 403', async (scenario) => {
    expectStatus(await scenario.create(scenario.guest, crypto.randomUUID()), 403)
  }),
  check(6, 'a taken id gets 409', async (scenario) => {
    expectStatus(await scenario.create(scenario.owner), 409)
  }),
  check(6, 'a pull at the stored version is unchanged', async (scenario) => {
    const pulled = await scenario.pull(1)
    expectFields(pulled, { unchanged: true })
    expect((pulled.field('envelope') ?? null) === null, 'expected no envelope')
  }),
  check(6, 'a pull at another version has the envelope', async (scenario) => {
    const pulled = await scenario.pull(0)
    envelopeOf(pulled)
    scenario.found.pulled = pulled
    expectFields(pulled, { unchanged: false })
  }),
  check(4, 'the pulled envelope decrypts', (scenario) =>
    expectMarker(scenario.need('pulled'), scenario.firstKey),
  ),
  check(10, 'the answer holds no plaintext', (scenario) => {
    expect(!scenario.need('pulled').text.includes(MARKER), 'the marker is in the JSON')
  }),
  check(10, 'the ciphertext and IV hold no plaintext', (scenario) => {
    const { ciphertext, iv } = envelopeOf(scenario.need('pulled'))
    for (const bytes of [ciphertext, iv].map(decodeBase64)) {
      expect(bytes, 'the envelope is not in padded base64')
      expect(!encodeHex(bytes).includes(encodeHex(encodeUtf8(MARKER))), 'the marker is in the decoded bytes')
    }
  }),
  check(6, 'a push at the stored version is accepted', async (scenario) => {
    expectFields(await scenario.pushVersionTwo(), { accepted: true, payloadVersion: 2 })
  }),
  check(6, 'a stale push is a conflict', async (scenario) => {
    expectFields(await scenario.pushVersionTwo(), { accepted: false, conflict: true })
  }),
]

const MEMBERSHIP: Check[] = [
  check(6, "a stranger's pull gets 403", async (scenario) => {
    expectStatus(await scenario.pull(0, await scenario.probe.logIn(scenario.stranger)), 403)
  }),
  check(6, 'a member adds another', async (scenario) => {
    const added = await scenario.call('add-member', { member: await scenario.entry(scenario.guest, 0) })
    expect(rosterOf(added.field('members')).length === 2, 'expected two members')
  }),
  check(6, 'a member is found by percent-encoded id', async (scenario) => {
    const { ed25519PublicKey, x25519PublicKey } = await scenario.guest.publicKeys()
    const path = repoPath(scenario.repoId, 'member', ed25519PublicKey)
    expectFields(await scenario.probe.send(path, undefined, scenario.need('ownerToken')), { x25519PublicKey })
  }),
  check(4, 'the new member unwraps the key and decrypts', async (scenario) => {
    const { probe, guest, found } = scenario
    found.guestToken = await probe.logIn(guest)
    found.guestPull = await scenario.pull(0, found.guestToken)
    await expectMarker(found.guestPull, await unwrapFrom(found.guestPull, guest))
  }),
  check(10, 'a removal raises the epoch and drops the member', async (scenario) => {
    const { payloadVersion } = envelopeOf(await scenario.pull(0))
    const removedMemberId = await scenario.guest.id()
    scenario.found.rotated = await scenario.envelope(payloadVersion + 1, 1)
    const removed = await scenario.call('remove-member', {
      removedMemberId,
      rotatedEnvelope: scenario.found.rotated,
      rewrappedMembers: [await scenario.entry(scenario.owner, 1)],
      newKeyEpoch: 1,
    })
    expectFields(removed, { keyEpoch: 1 })
    expect(!findMember(rosterOf(removed.field('members')), removedMemberId), 'the member is still listed')
  }),
  check(6, "the removed member's pull gets 403", async (scenario) => {
    expectStatus(await scenario.pull(0, scenario.need('guestToken')), 403)
  }),
  check(10, "the removed member's wrapped key is not the new one", async (scenario) => {
    const oldKey = await unwrapFrom(scenario.need('guestPull'), scenario.guest)
    expect(!equalBytes(oldKey, scenario.secondKey), 'the keys are the same')
  }),
  check(10, 'the old key does not open the new payload', async (scenario) => {
    const oldKey = await unwrapFrom(scenario.need('guestPull'), scenario.guest)
    const plaintext = await decryptPayload(oldKey, scenario.need('rotated')).catch(() => undefined)
    expect(plaintext === undefined, 'it decrypts')
  }),
  check(10, 'the remaining member decrypts after the rotation', async (scenario) => {
    const pulled = await scenario.pull(0)
    const dataKey = await unwrapFrom(pulled, scenario.owner)
    expect(equalBytes(dataKey, scenario.secondKey), 'the server still holds the old key')
    await expectMarker(pulled, dataKey)
  }),
]

export const CHECKS: readonly Check[] = [...LOGIN, ...PAYLOAD, ...MEMBERSHIP]
