import { createSender, generateKeyPair, generateSecret } from 'sealwire'
import { createKeyring } from 'sealwire/keys'
import { expect, test } from 'vitest'
import { coded } from '../platform/fixtures.js'
import { party } from '../support/parties.js'

const DAY_MS = 86_400_000
const hmac = (keyId: string, extra = {}) => ({
  sender: 'planner',
  keyId,
  alg: 'HS256' as const,
  secret: generateSecret(),
  ...extra,
})
const label = (keyId: string, alg: any = 'HS256') => ({ keyId, alg, value: '' })

test('a key is valid from notBeforeMs up to notAfterMs, for its own sender and algorithm', () => {
  let nowMs = 0
  const keyring = createKeyring([hmac('k1', { notBeforeMs: 10, notAfterMs: 20 })], { now: () => nowMs })
  expect([9, 10, 19, 20].map((at) => ((nowMs = at), !!keyring.resolve(label('k1'), 'planner')))).toEqual([
    false,
    true,
    true,
    false,
  ])
  nowMs = 15
  for (const sender of ['other', 'constructor', '__proto__'])
    expect(keyring.resolve(label('k1'), sender)).toBeUndefined()
  expect(keyring.resolve(label('k1', 'ED25519'), 'planner')).toBeUndefined()
  for (const at of [9, 20]) expect(() => keyring.signingKey('planner', at)).toThrow(coded('no_signing_key'))
  expect(() => keyring.signingKey('other')).toThrow(coded('no_signing_key'))
})

test('the latest active key signs, a verify-only key verifies, and a revoked key does neither', async () => {
  const { publicKey } = await generateKeyPair()
  const keyring = createKeyring([
    hmac('second', { notBeforeMs: 2 }),
    hmac('first', { notBeforeMs: 1 }),
    hmac('retired', { notBeforeMs: 3, status: 'verify-only' }),
    { sender: 'planner', keyId: 'public', alg: 'ED25519', publicKey, notBeforeMs: 4 },
  ])
  expect(keyring.signingKey('planner').keyId).toBe('second')
  keyring.revoke('planner', 'second')
  expect(keyring.signingKey('planner').keyId).toBe('first')
  expect(['first', 'second', 'retired'].map((keyId) => !!keyring.resolve(label(keyId), 'planner'))).toEqual([
    true,
    false,
    true,
  ])
})

test('rotation loses no message, however long-lived or late', async () => {
  let nowMs = 1_800_000_000_000
  const now = () => nowMs
  const keyring = createKeyring([], { now })
  const sender = createSender({ id: 'planner', key: keyring, ttlMs: DAY_MS, now })
  const { receiver } = party('worker', 'planner', {}, { keys: keyring.resolve, now })
  const sign = () => sender.sign({ recipient: 'worker', intent: 'TASK', content: 'x' })

  await expect(sign()).rejects.toEqual(coded('no_signing_key'))
  const first = await keyring.rotate('planner')
  const second = await keyring.rotate('planner')
  nowMs += 119_999
  const last = await sign()
  nowMs += 1
  const next = await sign()
  nowMs += DAY_MS - 1
  expect(await receiver.receive(last)).toMatchObject({ envelope: { signature: { keyId: first.keyId } } })
  expect(await receiver.receive(next)).toMatchObject({ envelope: { signature: { keyId: second.keyId } } })
  nowMs += 60_001
  expect(keyring.resolve(label(first.keyId, 'ED25519'), 'planner')).toBeUndefined()
  nowMs += 31 * DAY_MS
  await keyring.rotate('planner')
  expect(keyring.records().map(({ keyId }) => keyId)).not.toContain(first.keyId)
})

test('rotation leaves no gap after a revocation or an early end, and lengthens no window', async () => {
  const keyring = createKeyring([hmac('k1', { notAfterMs: 2000 })], { now: () => 1000 })
  await keyring.rotate('planner', { key: hmac('k2') })
  expect([1999, 2000].map((at) => keyring.signingKey('planner', at).keyId)).toEqual(['k1', 'k2'])
  expect(keyring.records()[0]).toMatchObject({ keyId: 'k1', notAfterMs: 2000 })
  for (const keyId of ['k1', 'k2']) keyring.revoke('planner', keyId)
  await keyring.rotate('planner', { key: hmac('k3') })
  expect(keyring.signingKey('planner').keyId).toBe('k3')
})

test('maxAgeMs rotates once when due, even for calls at once, and records restore the ring', async () => {
  let nowMs = 1000
  const keyring = createKeyring([], { now: () => nowMs })
  const counts = []
  for (nowMs of [1000, 999 + DAY_MS, 1000 + DAY_MS]) {
    await Promise.all([1, 2].map(() => keyring.rotate('planner', { maxAgeMs: DAY_MS })))
    counts.push(keyring.records().length)
  }
  expect(counts).toEqual([1, 1, 2])
  expect(createKeyring(JSON.parse(JSON.stringify(keyring.records()))).records()).toEqual(keyring.records())
})

test('mistakes are refused, and change nothing', async () => {
  const known = hmac('k1')
  const keyring = createKeyring([known])
  const { publicKey } = await generateKeyPair()
  const mistakes: [any, string][] = [
    [hmac('k1'), 'already has that sender'],
    [{ ...known, keyId: 'alias', secret: Buffer.from(known.secret) }, 'another keyId'],
    [hmac(''), 'keyId'],
    [hmac('k2', { secret: 'short' }), '16 bytes'],
    [hmac('k2', { status: 'Revoked' }), 'status'],
    [hmac('k2', { notAfterMs: NaN }), 'milliseconds'],
    [hmac('k2', { notBeforeMs: 5, notAfterMs: 5 }), 'later'],
    [{ ...hmac('k2'), alg: 'ED25519', publicKey, privateKey: publicKey }, 'private half'],
    [null, 'object'],
  ]
  for (const [record, text] of mistakes) expect(() => keyring.add(record)).toThrow(text)
  expect(() => keyring.revoke('planner', 'k9')).toThrow('no key')
  await expect(keyring.rotate('planner')).rejects.toThrow('secret')
  await expect(keyring.rotate('planner', { key: known })).rejects.toThrow('already')
  await expect(keyring.rotate('planner', { key: { alg: 'ED25519', publicKey } })).rejects.toThrow(
    'privateKey',
  )
  expect(keyring.records()).toEqual([known])
})

test('replace swaps every record in one step, so a handover ends the keys that it leaves out', () => {
  const [old, next] = [hmac('old'), hmac('next')]
  const keyring = createKeyring([old, { ...hmac('other'), sender: 'other' }])
  const { resolve } = keyring
  for (const faulty of [[next, { ...hmac('short'), secret: 'x' }], [next, next], 'text'])
    expect(() => keyring.replace(faulty as any)).toThrow()
  expect(keyring.signingKey('planner').keyId).toBe('old')
  keyring.replace([next])
  expect(keyring.records()).toEqual([next])
  expect(resolve(label('old'), 'planner')).toBeUndefined()
  expect(resolve(label('next'), 'planner')).toEqual(next)
})

test('replace does not bring back a key that was revoked here', () => {
  const key = hmac('k1')
  const keyring = createKeyring([key])
  keyring.revoke('planner', 'k1')
  keyring.replace([{ ...key, keyId: 'renamed' }])
  expect(keyring.resolve(label('renamed'), 'planner')).toBeUndefined()
})

test('a list without a revoked key does not make the keyring forget the revocation', () => {
  const record = hmac('k1')
  const keyring = createKeyring([record])
  keyring.revoke('planner', 'k1')
  keyring.replace([])
  keyring.replace([record])
  expect(keyring.records()).toMatchObject([{ status: 'revoked' }])
})

test('a rotation takes over at once from a record whose halves do not match', async () => {
  const halves = { ...(await generateKeyPair()), publicKey: (await generateKeyPair()).publicKey }
  const keyring = createKeyring([{ sender: 'planner', keyId: 'k1', alg: 'ED25519', ...halves }])
  const { keyId } = await keyring.rotate('planner', { maxAgeMs: DAY_MS })
  expect([keyId === 'k1', keyring.signingKey('planner').keyId]).toEqual([false, keyId])
})
