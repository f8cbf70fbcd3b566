import { randomBytes } from 'node:crypto'
import { createVaultServer } from 'sealwire/vault/server'
import { expect, test } from 'vitest'
import { ORIGIN, b64, creation, fromB64, noise, rawKeys, startVault } from './support.js'

const CHALLENGE = '/api/auth/keypair/challenge'

function clockedVault(options: object = {}) {
  const clock = { ms: 1_800_000_000_000 }
  return { clock, ...startVault({ now: () => clock.ms, ...options }) }
}

test('a token works until the time that it advertises, and no longer', async () => {
  const { clock, send, redeem, signedChallenge } = clockedVault()
  const keys = rawKeys()
  const { token, expiresAt } = (await redeem(await signedChallenge(keys))).json
  clock.ms = expiresAt - 1
  expect((await send('/v1/repos', creation(keys), token)).status).toBe(200)
  clock.ms = expiresAt
  expect(await send('/v1/repos', creation(keys), token)).toMatchObject({
    status: 401,
    json: { code: 'unauthorized' },
  })
})

test('a nonce expires', async () => {
  const { clock, redeem, signedChallenge } = clockedVault()
  const [early, late] = [await signedChallenge(rawKeys()), await signedChallenge(rawKeys())]
  clock.ms += 59_999
  expect((await redeem(early)).status).toBe(200)
  clock.ms += 1
  expect((await redeem(late)).status).toBe(401)
})

test("another key's nonce is refused, and so is one never issued", async () => {
  const { redeem, signedChallenge } = startVault()
  const thief = rawKeys()
  for (const nonce of [(await signedChallenge(rawKeys())).nonce, noise(32)])
    expect(
      (await redeem({ ed25519PublicKey: thief.id, nonce, signature: thief.sign(fromB64(nonce)) })).status,
    ).toBe(401)
})

test('of parallel redemptions one wins, even across two servers on one database', async () => {
  const first = startVault()
  const second = startVault({}, first.path)
  const request = await first.signedChallenge(rawKeys())
  const answers = await Promise.all([first, second, first, second].map(({ redeem }) => redeem(request)))
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 401, 401, 401])
})

test.each([
  [noise(64), 401],
  ['not base64', 400],
])('a failed attempt spends the nonce (%#)', async (signature, status) => {
  const { redeem, signedChallenge } = startVault()
  const request = await signedChallenge(rawKeys())
  expect((await redeem({ ...request, signature })).status).toBe(status)
  expect((await redeem(request)).status).toBe(401)
})

test('a nonce is not a token', async () => {
  const { send, signedChallenge } = startVault()
  const keys = rawKeys()
  expect((await send('/v1/repos', creation(keys), (await signedChallenge(keys)).nonce)).status).toBe(401)
})

test('the identity point, under which one signature fits every message, cannot log in', async () => {
  const { send, redeem } = startVault()
  const point = Buffer.alloc(32).fill(1, 0, 1)
  const ed25519PublicKey = b64(point)
  expect((await send(CHALLENGE, { ed25519PublicKey })).status).toBe(400)
  const signature = b64(Buffer.concat([point, Buffer.alloc(32)]))
  expect((await redeem({ ed25519PublicKey, nonce: noise(32), signature })).status).toBe(400)
})

test('a key has one spelling', async () => {
  const { send } = startVault()
  const id = b64(Buffer.alloc(32, 0xfb))
  expect((await send(CHALLENGE, { ed25519PublicKey: id })).status).toBe(200)
  const spellings = [
    id.slice(0, -1),
    id.replaceAll('+', '-'),
    `${id.slice(0, -2)}t=`,
    ` ${id}`,
    `${id}\n`,
    b64(randomBytes(33)),
  ]
  for (const ed25519PublicKey of spellings)
    expect(await send(CHALLENGE, { ed25519PublicKey })).toMatchObject({
      status: 400,
      json: { code: 'bad_request' },
    })
})

test('a flood of challenges meets a cap, which lifts as they expire', async () => {
  const { clock, send } = clockedVault({ maxNonces: 3 })
  const ask = () => send(CHALLENGE, { ed25519PublicKey: rawKeys().id })
  for (let count = 0; count < 3; count++) expect((await ask()).status).toBe(200)
  const refused = await ask()
  expect([refused.status, refused.json.code, refused.headers.get('retry-after')]).toEqual([
    429,
    'quota_exceeded',
    '60',
  ])
  clock.ms += 60_000
  for (let count = 0; count < 3; count++) expect((await ask()).status).toBe(200)
})

test('a flood of tokens meets a cap, and evicts nobody', async () => {
  const { clock, rawRepo, redeem, signedChallenge } = clockedVault({ maxTokens: 2 })
  const repo = await rawRepo()
  const logIn = async () => (await redeem(await signedChallenge(rawKeys()))).status
  expect([await logIn(), await logIn()]).toEqual([200, 429])
  expect((await repo.push(2)).status).toBe(200)
  clock.ms += 900_000
  expect(await logIn()).toBe(200)
})

test("one address's flood does not use up another's allowance", async () => {
  const { clock, server } = clockedVault({
    maxLoginsPerMinute: 2,
    clientAddress: (_: Request, env: string) => env,
  })
  const body = JSON.stringify({ ed25519PublicKey: rawKeys().id })
  const ask = async (address: string) =>
    (await server.fetch(new Request(ORIGIN + CHALLENGE, { method: 'POST', body }), address)).status
  expect([await ask('a'), await ask('a'), await ask('a'), await ask('b')]).toEqual([200, 200, 429, 200])
  clock.ms += 60_000
  expect(await ask('a')).toBe(200)
})

test('mistakes in the options throw at set-up', () => {
  const { storage } = startVault()
  expect(() => createVaultServer({} as any)).toThrow(/createSqliteVaultStorage/)
  expect(() => createVaultServer({ storage, nonceTtlMs: 120_001 })).toThrow(/nonceTtlMs .* milliseconds/)
  expect(() => createVaultServer({ storage, maxMembers: '5' as any })).toThrow(/Number\(\)/)
  expect(() => createVaultServer({ storage, mayCreate: [] as any })).toThrow(/mayCreate/)
})
