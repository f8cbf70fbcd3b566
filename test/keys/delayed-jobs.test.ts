// A resolver's third argument: when a delayed job was signed.
import { generateKeyPair, generateSecret } from 'sealwire'
import {
  createKeyring,
  createMemoryRevocationStore,
  createWellKnownKeys,
  createWellKnownResolver,
  parseWellKnownKeys,
  serveWellKnownKeys,
  withRevocationCheck,
} from 'sealwire/keys'
import { describe, expect, test } from 'vitest'

const DAY_MS = 86_400_000
const START_MS = 1_800_000_000_000
const ID = 'planner@agents.test'
const label = (keyId: string, alg: any = 'ED25519') => ({ alg, keyId, value: '' })

async function setUp() {
  const clock = { nowMs: START_MS }
  const now = () => clock.nowMs
  const keyring = createKeyring([], { now })
  const first: any = await keyring.rotate(ID)
  const handle = serveWellKnownKeys(keyring, [ID])
  const revocations = createMemoryRevocationStore({ now })
  const resolvers = {
    keyring: keyring.resolve,
    discovery: createWellKnownResolver({
      hosts: ['agents.test'],
      fetch: (url) => handle(new Request(url)),
      now,
      timeoutMs: 30_000,
    }),
    revocation: withRevocationCheck(keyring.resolve, revocations),
  }
  async function rotateDaily(days: number) {
    for (let day = 0; day < days; day++) {
      clock.nowMs += DAY_MS
      await keyring.rotate(ID)
    }
  }
  return { clock, now, keyring, first, revocations, resolvers, rotateDaily }
}

describe.each(['keyring', 'discovery', 'revocation'] as const)('through the %s resolver', (name) => {
  test('a retired key verifies what it signed in its time, for 31 days, and nothing else', async () => {
    const { clock, keyring, first, resolvers, rotateDaily } = await setUp()
    const find = (signedAtMs?: number) => resolvers[name](label(first.keyId), ID, signedAtMs)
    await rotateDaily(31)
    expect(await find(START_MS)).toMatchObject({ publicKey: first.publicKey })
    expect(await find()).toBeUndefined()
    const { notAfterMs, privateKey } = keyring.records()[0] as any
    expect(privateKey).toBeUndefined()
    expect(await find(notAfterMs)).toBeUndefined()
    clock.nowMs++
    expect(await find(START_MS)).toBeUndefined()
    await rotateDaily(3)
    expect(keyring.records().map(({ keyId }) => keyId)).not.toContain(first.keyId)
  })

  test.each([0, 5])('a key that is revoked after %i days never verifies', async (days) => {
    const { keyring, first, resolvers, rotateDaily } = await setUp()
    await rotateDaily(days)
    keyring.revoke(ID, first.keyId)
    await rotateDaily(5)
    expect(await resolvers[name](label(first.keyId), ID, START_MS)).toBeUndefined()
  })
})

test.each(['label', 'key'])(
  'a revocation by %s that ended with its key does not lapse into trust',
  async (by) => {
    const { first, revocations, resolvers, rotateDaily } = await setUp()
    const untilMs = START_MS + 3 * DAY_MS
    await (by === 'key'
      ? revocations.revoke(ID, 'another label', { untilMs, key: first })
      : revocations.revoke(ID, first.keyId, { untilMs }))
    for (const days of [0, 10]) {
      await rotateDaily(days)
      for (const signedAtMs of [START_MS, untilMs + 20 * DAY_MS])
        expect(await resolvers.revocation(label(first.keyId), ID, signedAtMs)).toBeUndefined()
    }
  },
)

test('a retired key that is revoked under one label is refused under another', async () => {
  const { first, keyring, revocations, rotateDaily } = await setUp()
  const resolve = withRevocationCheck(
    (_, ...rest) => keyring.resolve(label(first.keyId), ...rest),
    revocations,
  )
  await rotateDaily(5)
  expect(await resolve(label('alias'), ID, START_MS)).toBeDefined()
  await revocations.revoke(ID, first.keyId)
  expect(await resolve(label('alias'), ID, START_MS)).toBeUndefined()
})

test('an ended key in a document without the mark `retired` counts as revoked', async () => {
  const { keyring, now, first, rotateDaily } = await setUp()
  await rotateDaily(5)
  const text = JSON.stringify(await createWellKnownKeys(keyring, [ID])).replaceAll(',"retired":true', '')
  const resolve = createWellKnownResolver({
    hosts: ['agents.test'],
    fetch: async () => new Response(text),
    now,
    timeoutMs: 30_000,
  })
  expect(await resolve(label(first.keyId), ID, START_MS)).toBeUndefined()
})

test('a date in the future does not bring a key forward', () => {
  const record = { sender: ID, keyId: 'k', alg: 'HS256', secret: generateSecret(), notBeforeMs: 20 } as const
  expect(createKeyring([record], { now: () => 10 }).resolve(label('k', 'HS256'), ID, 30)).toBeUndefined()
})

test('retired keys never block a rotation, nor make the document too large', async () => {
  const { clock, now } = await setUp()
  const keyring = createKeyring([], { now })
  for (let count = 0; count < 1010; count++, clock.nowMs += 1000)
    await keyring.rotate(ID, {
      key: { alg: 'ED25519', keyId: `${count}-`.padEnd(100, 'x'), ...(await generateKeyPair()) },
      leadMs: 0,
      overlapMs: 1,
    })
  const { keys } = parseWellKnownKeys(JSON.stringify(await createWellKnownKeys(keyring, [ID])))
  expect(keys[0]!.keyId).toBe(keyring.signingKey(ID).keyId)
  const { keyId } = keyring.records()[500]!
  await keyring.rotate(ID, { key: { alg: 'ED25519', keyId, ...(await generateKeyPair()) } })
})
