import fc from 'fast-check'
import { createSender, generateSecret } from 'sealwire'
import { acceptGrants, delegateGrant, inspectGrant, issueGrant, verifyGrant } from 'sealwire/delegation'
import { createKeyring, createMemoryRevocationStore, withRevocationCheck } from 'sealwire/keys'
import { describe, expect, test } from 'vitest'
import { hasUpstreamVectors, readVectors } from '../../support/vectors.js'
import { keyOf, keys, resigned, rootGrant, senderOf, verdict, workerGrant } from './support.js'

const grant = await workerGrant()
const [rootToken, leaf] = JSON.parse(grant)
const coded = (code: string, message = /./) => ({ code, message: expect.stringMatching(message) })

async function covers(pathGlob: string, path: string) {
  return (await verdict(await rootGrant({ subject: 'worker', scopes: [{ pathGlob }] }), { path })) === 'ok'
}

describe.skipIf(!hasUpstreamVectors)("7h3's values", () => {
  const senderIn = ({ keys, nowMs }: any, id: string) =>
    createSender({ id, key: { alg: 'ED25519', keyId: `${id}-key`, ...keys[id] }, now: () => nowMs })

  test('each chain gets its verdict, but for a child that raises maxDelegations', async () => {
    const vectors = readVectors('7h3/capabilities.json')
    const keys = (_: unknown, issuer: string) => ({ alg: 'ED25519', ...vectors.keys[issuer] })
    for (const { name, header, options, upstream } of vectors.cases) {
      const { requiredPathGlob: path, requiredMethod: method, now: nowMs } = options
      const subject = JSON.parse(header).at(-1)?.subject ?? 'alice'
      const found = await verdict(header, { keys, roots: ['root'], subject, path, method, nowMs })
      const refusal = /expired/.test(upstream.reason)
        ? 'grant_expired'
        : /cover/.test(upstream.reason)
          ? 'grant_denied'
          : 'invalid_grant'
      expect(found, name).toBe(upstream.ok && name !== 'child raises maxDelegations' ? 'ok' : refusal)
    }
  })

  test('a chain is written as 7h3 writes it, in ASCII', async () => {
    const vectors = readVectors('7h3/capabilities.json')
    const [root, two] = vectors.cases.map(({ header }: any) => header)
    const { subject, scopes } = JSON.parse(two)[1]
    const ours = await delegateGrant(senderIn(vectors, 'alice'), root, { subject, scopes, ttlMs: 30_000 })
    const withoutRandom = (text: string) =>
      text.replace(/(.*"id":"cap-\d+-)[\da-f]{12}(.*"signature":")[\w-]{86}/, '$1$2')
    expect(ours).toMatch(/^[ -~]+$/)
    expect(withoutRandom(JSON.stringify(JSON.parse(ours)))).toBe(withoutRandom(two))
  })

  test('globs match alike, and paths are normalised alike or refused', async () => {
    const { glob, gatewayPathNormalization } = readVectors('7h3/upstream_test_values.json')
    for (const { pattern, path, match } of glob)
      expect(await covers(pattern, path), `${pattern} ${path}`).toBe(match)
    const all = await rootGrant({ scopes: [{ pathGlob: '/**' }] })
    for (const { input, output } of gatewayPathNormalization) {
      const result = await verifyGrant(all, { keys, roots: ['owner'], subject: 'planner', path: input })
      // Servers disagree on how often to decode.
      expect(result.ok ? result.path : null, input).toBe(input.includes('%25') ? null : output)
    }
  })
})

describe('verifyGrant', () => {
  test('says who acts for whom, in an object that nobody can change', async () => {
    const request = { subject: 'worker', path: '/orders/x/../7?a=/..', method: 'get' }
    const result: any = await verifyGrant(grant, { keys, roots: ['owner'], ...request })
    expect(result).toMatchObject({
      ok: true,
      path: '/orders/7',
      grant: {
        id: leaf.id,
        root: 'owner',
        subjects: ['planner', 'worker'],
        expiresAtMs: rootToken.expiresAt,
      },
    })
    expect(() => result.grant.scopes[0].methods.push('DELETE')).toThrow(TypeError)
  })

  test.each<[object, string]>([
    [{ roots: ['planner'] }, 'invalid_grant'],
    [{ roots: [] }, 'invalid_grant'],
    [{ keys: [keyOf('owner')] }, 'invalid_grant'],
    [{ keys: [keyOf('planner'), { ...keyOf('owner'), publicKey: keyOf('eve').publicKey }] }, 'invalid_grant'],
    [{ keys: () => ({ alg: 'HS256', secret: generateSecret() }) }, 'invalid_grant'],
    [{ subject: 'planner' }, 'grant_denied'],
    [{ method: 'DELETE' }, 'grant_denied'],
    [{ method: undefined }, 'grant_denied'],
    [{ nowMs: leaf.expiresAt - 1 }, 'ok'],
    [{ nowMs: leaf.expiresAt }, 'grant_expired'],
    [{ nowMs: leaf.issuedAt - 31_000 }, 'clock_skew'],
  ])('case %# of its options', async (options, expected) => {
    expect(await verdict(grant, options)).toBe(expected)
  })

  test.each<[string, string, boolean]>([
    ['/pay/**', '/pay', false],
    ['/pay/**', '/pay/%2e%2e/admin', false],
    ['/pay/**', '/pay/..;/admin', false],
    ['/pay/**', '/pay/..%2Fadmin', false],
    ['/pay/**', '/pay/..\\admin', false],
    ['/pay/**', '/PAY/1', false],
    ['/pay/**', `/pay/${'a'.repeat(2043)}`, true],
    ['/pay/**', `/pay/${'a'.repeat(2044)}`, false],
    ['/Pay/*', '/Pay/a@B.example', true],
    ['/pay/?*', '/pay/', false],
    ['/pay/**', '/pay/7/', true],
    ['/pay/', '/pay/', true],
    ['/*', '/', true],
    ['/e/?', '/e/😀', true],
    ['/e/??', '/e/😀', false],
    ['/e/?', '/e/ß', true],
    ['/ΟΣ*', '/ΟΣΟ', true],
    ['/c/Acme Inc*/x', '/c/Acme Inc./x', true],
    ['/m/a*', '/m/a;v=1', true],
    ['/é/*/', '/%C3%A9/a%20b/', true],
    ['/é/*', '/é/a b', true],
    ['/a/**/z', '/a/b/c/z', true],
    ['/files/*.txt', '/files/key.pem;.txt', false],
    ['/users/*/public', '/users/7%3F/public', false],
    ['**', '/', true],
    ['**', '', false],
  ])('case %#: %s', async (glob, path, expected) => {
    expect(await covers(glob, path)).toBe(expected)
  })

  test.each<object>([
    { scopes: [{ pathGlob: '/**', methods: ['GET'] }] },
    { scopes: [{ pathGlob: '/orders/*' }] },
    { scopes: [{ pathGlob: '/orders/*', methods: ['GET', 'DELETE'] }] },
    { scopes: [{ pathGlob: '/orders/*', methods: ['GET'], maxDelegations: '1' }] },
    { scopes: [{ pathGlob: `/orders/${'*a'.repeat(65)}`, methods: ['GET'] }] },
    { scopes: [{ pathGlob: '/orders/', methods: ['GET'] }] },
    { expiresAt: rootToken.expiresAt + 1 },
    { maxDelegations: 1 },
    { maxDelegations: undefined },
    { issuer: 'eve', keyId: 'eve-1' },
    { parentTokenId: 'another' },
    { delegationDepth: 0 },
    { version: '7h3-cap/2' },
    { notBefore: 0 },
  ])('refuses a well-signed child with %j', async (changes) => {
    expect(await verdict(resigned(grant, {}))).toBe('ok')
    expect(await verdict(resigned(grant, changes))).toBe('invalid_grant')
  })

  test('refuses what is no grant, and does not throw', async () => {
    const deep = '['.repeat(3900) + ']'.repeat(3900)
    const padded = grant.replace(leaf.signature, `${leaf.signature}==`)
    for (const text of [undefined, null, 7, {}, '', '[]', '{}', '[null]', deep, grant.slice(1), padded]) {
      expect(await verdict(text)).toBe('invalid_grant')
      expect(inspectGrant(text as string).ok).toBe(text === padded)
    }
  })

  test('takes a grant as a file holds it', async () => {
    expect(
      await verdict(`\ufeff${JSON.stringify(JSON.parse(grant), null, 4).replaceAll('\n', '\r\n')}\r\n`),
    ).toBe('ok')
  })

  test('counts revocations, and may be tried again after a failed lookup', async () => {
    const [keyring, store] = [createKeyring(keys), createMemoryRevocationStore()]
    const resolvers = [keyring.resolve, withRevocationCheck(keys, store)]
    const verdicts = () => Promise.all(resolvers.map((keys) => verdict(grant, { keys })))
    expect(await verdicts()).toEqual(['ok', 'ok'])
    keyring.revoke('planner', 'planner-1')
    await store.revoke('owner', 'owner-1')
    expect(await verdicts()).toEqual(['invalid_grant', 'invalid_grant'])
    const down = () => Promise.reject(new Error('down'))
    const result = await verifyGrant(grant, { keys: down, roots: ['owner'], subject: 'worker', path: '/' })
    expect(result).toMatchObject({ code: 'key_lookup_failed', retryable: true })
  })

  test('asks for no key that only a forged token names', async () => {
    const asked: string[] = []
    await verdict(grant, { keys: (_: unknown, issuer: string) => (asked.push(issuer), keyOf('eve')) })
    expect(asked).toEqual(['owner'])
  })
})

describe('delegateGrant', () => {
  test('ends with its parent at the latest', async () => {
    const [parent, child] = JSON.parse(await workerGrant({ ttlMs: 3_600_000 }))
    expect(child.expiresAt).toBe(parent.expiresAt)
  })

  test('makes up to eight tokens, even under a root without maxDelegations', async () => {
    let chain = resigned(await rootGrant(), { maxDelegations: undefined })
    const extend = () => delegateGrant(senderOf('planner'), chain, { subject: 'planner' })
    for (let count = 1; count < 8; count++) chain = await extend()
    expect(await verdict(chain, { subject: 'planner' })).toBe('ok')
    await expect(extend()).rejects.toMatchObject(coded('invalid_grant', /8 tokens/))
  })

  test('keeps a slash at the end only where the parent covers it', async () => {
    const parent = await rootGrant({
      scopes: [{ pathGlob: '/*' }, { pathGlob: '/a/**' }, { pathGlob: '/b/*/' }],
    })
    const narrow = (pathGlob: string) =>
      delegateGrant(senderOf('planner'), parent, { subject: 'worker', scopes: [{ pathGlob }] })
    for (const path of ['/', '/a/7/', '/b/7/']) expect(await verdict(await narrow(path), { path })).toBe('ok')
    await expect(narrow('/a/')).rejects.toThrow(/wider/)
  })

  test('says when the chain would be too long', async () => {
    const parent = await rootGrant({ scopes: Array(10).fill({ pathGlob: '/a'.repeat(200) }) })
    await expect(delegateGrant(senderOf('planner'), parent, { subject: 'worker' })).rejects.toThrow(
      /would have \d+ characters.* 8000.*fewer or shorter scopes/,
    )
  })

  test('says why it cannot delegate', async () => {
    const to = { subject: 'eve' }
    const late = senderOf('planner', { now: () => Date.now() + 61_000 })
    await expect(workerGrant({ scopes: [{ pathGlob: '/orders/*' }] })).rejects.toMatchObject(
      coded('invalid_grant', /wider/),
    )
    await expect(workerGrant({ maxDelegations: 1 })).rejects.toThrow(/below its parent's 1/)
    await expect(delegateGrant(senderOf('worker'), grant, to)).rejects.toThrow(/may not be delegated/)
    await expect(delegateGrant(senderOf('eve'), grant, to)).rejects.toMatchObject(coded('grant_denied'))
    await expect(delegateGrant(late, await rootGrant(), to)).rejects.toMatchObject(coded('grant_expired'))
  })
})

describe('mistakes', () => {
  test.each<[object, RegExp]>([
    [{ ttl: 5 }, /did you mean ttlMs/],
    [{ ttlMs: '60000' }, /Number\(\)/],
    [{ subject: ' ' }, /subject must/],
    [{ maxDelegations: 8 }, /from 0 to 7/],
    [{ scopes: [] }, /scopes must/],
    [{ scopes: ['/a'] }, /A scope must/],
    [{ scopes: [{ path: '/a' }] }, /did you mean pathGlob/],
    [{ scopes: [{ pathGlob: '/a', method: 'GET' }] }, /did you mean methods/],
    [{ scopes: [{ pathGlob: '/a', methods: [] }] }, /leave it out/],
    [{ scopes: [{ pathGlob: '/a', methods: 'GET' }] }, /methods must be a list/],
    [{ scopes: [{ pathGlob: '/a', methods: [7] }] }, /methods must be a list/],
    [{ scopes: [{ pathGlob: '/a', ttlMs: 5 }] }, /Unknown option ttlMs/],
    [{ scopes: [{ pathGlob: '/a', maxDelegations: 0 }] }, /Unknown option maxDelegations/],
    ...['a', '/a/:id', '/a%20b', '/a/../b'].map((pathGlob): any => [
      { scopes: [{ pathGlob }] },
      /plain path/,
    ]),
    [{ scopes: [{ pathGlob: '/c/Acme Inc./*' }] }, /never match.*dot or a space/],
    [{ scopes: [{ pathGlob: '/m/a;v=1' }] }, /never match.*; or #/],
    [{ scopes: [{ pathGlob: '/c/#general' }] }, /never match.*; or #/],
    [{ scopes: [{ pathGlob: `/${'語'.repeat(300)}` }] }, /never match.*2048/],
    [{ scopes: Array(20).fill({ pathGlob: '/a'.repeat(200) }) }, /would have \d+ characters/],
  ])('case %# in issueGrant', async (options, message) => {
    await expect(rootGrant(options)).rejects.toThrow(message)
  })

  test.each<[object, RegExp]>([
    [{ methods: ['GET'] }, /Unknown option methods.*go in scopes/],
    [{ pathGlob: '/orders/7' }, /Unknown option pathGlob.*go in scopes/],
    [{ paths: ['/orders/7'] }, /Unknown option paths.*scopes/],
    [{ expiresAtMs: 1 }, /Unknown option expiresAtMs.*ttlMs/],
    [{ expiresAt: 1 }, /Unknown option expiresAt.*ttlMs/],
    [{ audience: 'api' }, /Unknown option audience/],
  ])('a restriction such as %j is never ignored', async (options, message) => {
    await expect(rootGrant(options)).rejects.toThrow(message)
    await expect(workerGrant(options)).rejects.toThrow(message)
  })

  test('every glob that is issued covers some path', async () => {
    const pieces = fc.array(fc.constantFrom(...'aß😀/. ;#%*?\u00a0', '**'), { maxLength: 5 })
    async function isOfUse(list: string[]) {
      const glob = `/${list.join('')}`
      const path = glob.replace(/[*?]/g, 'x').split('/').map(encodeURIComponent).join('/')
      return covers(glob, path).catch(({ code }) => code === 'invalid_argument')
    }
    await fc.assert(fc.asyncProperty(pieces, isOfUse), { seed: 1, numRuns: 1000 })
  })

  test('an HMAC key issues nothing', async () => {
    const sender = createSender({ id: 'owner', key: { alg: 'HS256', keyId: 'k1', secret: generateSecret() } })
    const issuing = issueGrant(sender, { subject: 'a', scopes: [{ pathGlob: '/' }], ttlMs: 1 })
    await expect(issuing).rejects.toMatchObject(coded('invalid_key', /Ed25519/))
  })

  test('in checking', async () => {
    await expect(verdict(grant, { roots: 'owner' })).rejects.toThrow(/roots must be a list/)
    await expect(verdict(grant, { subject: undefined })).rejects.toThrow(/subject must/)
    await expect(verdict(grant, { now: 1 })).rejects.toThrow(/did you mean nowMs/)
    await expect(verdict(grant, { maxDepth: 1 })).rejects.toThrow(/Unknown option maxDepth/)
    expect(() => acceptGrants({ roots: [], revocations: {} } as any)).toThrow(/withRevocationCheck/)
    expect(() => acceptGrants({ root: 'owner' } as any)).toThrow(/did you mean roots/)
    expect(() => acceptGrants({ roots: [], keys: [{ ...keyOf('eve'), publicKey: 'x' }] })).toThrow(
      /publicKey/,
    )
  })
})
