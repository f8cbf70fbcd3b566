import express from 'express'
import { generateKeyPair } from 'sealwire'
import { createAuditLog } from 'sealwire/audit'
import { acceptGrants, grantOf, issueGrant } from 'sealwire/delegation'
import {
  createSignedFetch,
  expressMiddleware,
  signHeaders,
  signRequest,
  verifiedRequest,
  verifyRequest,
} from 'sealwire/http'
import { createMemoryRevocationStore, withRevocationCheck } from 'sealwire/keys'
import { rfc9421 } from 'sealwire/rfc9421'
import { describe, expect, test } from 'vitest'
import { keyOf, keys, partyOf, rootGrant, senderOf, workerGrant } from '../../protocols/delegation/support.js'
import { nginxPath, startNginx } from '../../support/nginx.js'
import { type Route, SERVERS } from './servers.js'
import { listen } from './support.js'

const HEADER = 'x-7h3-capability'
const URL = 'https://api.example/orders/7'
const grant = await workerGrant()
const grants = acceptGrants({ roots: ['owner'] })
const schemes = ['sealwire', rfc9421()] as const
const fetchAs = (id: string, options: object = {}) =>
  createSignedFetch({ ...partyOf(id), recipient: 'api', grant, ...options })

describe.each([
  ['sealwire', schemes[0]],
  ['rfc9421', schemes[1]],
])('with the scheme %s', (_, scheme) => {
  async function signed(id: string, grant: any, url = URL) {
    const request = { method: 'POST', url, body: 'tea' }
    return {
      ...request,
      headers: await signHeaders(senderOf(id), request, { recipient: 'api', scheme, grant }),
    }
  }
  const withGrant = (request: any, text?: string) => ({
    ...request,
    headers: { ...request.headers, [HEADER]: text },
  })
  function service(options: object = {}, receiverOptions: object = {}) {
    const { receiver } = partyOf('api', receiverOptions)
    return async (request: any, more: object = {}) => {
      const result = await verifyRequest(receiver, request, { schemes, grants, ...options, ...more })
      return result.ok ? (result.grant?.root ?? 'direct') : result.code
    }
  }

  test('a swapped, stripped or ignored grant is refused, and the request stays good once', async () => {
    const [verify, request] = [service(), await signed('worker', grant)]
    const swapped = scheme === 'sealwire' ? 'binding_mismatch' : 'bad_signature'
    expect(await verify(withGrant(request, await workerGrant()))).toBe(swapped)
    const lenient = { grants: acceptGrants({ roots: ['owner'], directSenders: ['worker'] }) }
    expect(await verify(withGrant(request), lenient)).toBe('binding_mismatch')
    expect(await verify(request, { grants: undefined })).toBe('binding_mismatch')
    expect(await verify(request, { grants: acceptGrants({ roots: ['eve'] }) })).toBe('invalid_grant')
    expect(await verify(request, { allowedSenders: ['planner'] })).toBe('policy_denied')
    expect([await verify(request), await verify(request)]).toEqual(['owner', 'replayed'])
  })

  test('neither a key nor a grant admits anything alone', async () => {
    const verify = service()
    expect(await verify(await signed('worker', undefined))).toBe('grant_required')
    expect(await verify(await signed('owner', undefined))).toBe('grant_required')
    expect(await verify(withGrant(await signed('worker', undefined), grant))).toBe('binding_mismatch')
    expect(await verify({ method: 'GET', url: URL, headers: { [HEADER]: grant } })).toBe('missing_signature')
    expect(await verify(await signed('eve', grant))).toBe('grant_denied')
  })

  test('a direct sender needs no grant, and is held to one that it shows', async () => {
    const verify = service({ grants: acceptGrants({ roots: ['owner'], directSenders: ['worker'] }) })
    expect(await verify(await signed('worker', undefined, 'https://api.example/admin'))).toBe('direct')
    expect(await verify(await signed('worker', grant, 'https://api.example/admin'))).toBe('grant_denied')
  })

  test('scopes leave out basePath and the query', async () => {
    const request = await signed('worker', grant, 'https://api.example/v1/orders/7?next=/a/b')
    expect(await service({ basePath: '/v1' })({ ...request, url: `${URL}?next=/a/b` })).toBe('owner')
  })

  test('after a failed lookup of an issuer, the same request passes', async () => {
    let isDown = true
    const resolve = async (_: unknown, id: string) => (isDown ? Promise.reject(new Error('down')) : keyOf(id))
    const verify = service(
      { grants: acceptGrants({ roots: ['owner'], keys: resolve }) },
      { keys: [keyOf('worker')] },
    )
    const request = await signed('worker', grant)
    expect(await verify(request)).toBe('key_lookup_failed')
    isDown = false
    expect(await verify(request)).toBe('owner')
  })

  test('the policy, telemetry and the audit log see who acted for whom', async () => {
    const { privateKey, publicKey } = await generateKeyPair()
    const log = createAuditLog(privateKey)
    const seen: unknown[] = []
    const policy = (envelope: any) => seen.push(grantOf(envelope)?.root) > 0
    const telemetry = (event: any) => (
      seen.push(`${event.phase} ${grantOf(event)?.root}`),
      log.telemetry(event)
    )
    const request = await signRequest(senderOf('worker'), new Request(URL), {
      recipient: 'api',
      scheme,
      grant,
    })
    await service({}, { policy, telemetry })(request)
    expect(seen.slice(1)).toEqual(['owner', 'accepted owner'])
    const entry = { sender: 'worker', grantChain: 'owner,planner,worker', grantId: JSON.parse(grant)[1].id }
    expect(await log.query()).toMatchObject([entry])
    expect((await log.verifyChain(publicKey)).ok).toBe(true)
  })

  test('telemetry and the audit log name the sender of a refused request', async () => {
    const log = createAuditLog((await generateKeyPair()).privateKey)
    const refused: string[] = []
    const telemetry = (event: any) => (
      event.code && refused.push(`${event.sender} ${event.code}`),
      log.telemetry(event)
    )
    const api = { ...partyOf('api', { telemetry }), schemes }
    const app = express()
      .use(expressMiddleware({ ...api, grants, allowedSenders: ['worker'] }))
      .use(expressMiddleware({ ...api, grants: acceptGrants({ roots: ['eve'] }) }))
    const origin = await listen(app)
    const options = { scheme, verifyResponses: false }
    await fetchAs('worker', options)(`${origin}/admin`)
    await fetchAs('eve', options)(`${origin}/orders/7`)
    await fetchAs('worker', options)(`${origin}/orders/7`)
    expect(refused).toEqual(['worker grant_denied', 'eve policy_denied', 'worker invalid_grant'])
    expect((await log.query()).map(({ sender }) => sender)).toEqual(['worker', 'eve', 'worker', 'worker'])
  })

  test("the signed fetch tells a grant's refusals apart", async () => {
    const serve = (options: object) =>
      listen(SERVERS['node:http']({ ...partyOf('api'), schemes, grants, ...options }, () => new Response()))
    const url = `${await serve({ allowedSenders: ['worker'] })}/orders/7`
    const codeOf = (id: string, grant?: string, method = 'GET') =>
      fetchAs(id, { scheme, grant })(url, { method }).catch(({ code }) => code)
    const expired = await issueGrant(senderOf('owner', { now: () => Date.now() - 1000 }), {
      subject: 'worker',
      scopes: [{ pathGlob: '/**' }],
      ttlMs: 1,
    })
    expect(await codeOf('worker', expired)).toBe('grant_expired')
    expect(await codeOf('worker', expired, 'HEAD')).toBe('grant_expired')
    expect(await codeOf('worker')).toBe('grant_required')
    expect(await codeOf('worker', await rootGrant({ subject: 'worker' }, 'eve'))).toBe('invalid_grant')
    expect(await codeOf('eve', grant)).toBe('forbidden')
  })

  test('keys of its own follow the store that they are wrapped with', async () => {
    const store = createMemoryRevocationStore()
    const verify = service({
      grants: acceptGrants({ roots: ['owner'], keys: withRevocationCheck(keys, store) }),
    })
    expect(await verify(await signed('worker', grant))).toBe('owner')
    await store.revoke('owner', 'owner-1')
    expect(await verify(await signed('worker', grant))).toBe('invalid_grant')
  })

  test.each(Object.entries(SERVERS))(
    '%s admits what a grant covers, and answers 403 to the rest',
    async (_, build) => {
      const origin = await listen(
        await build({ ...partyOf('api'), schemes, grants }, () => new Response('done')),
      )
      const fetch = fetchAs('worker', { scheme })
      expect(await (await fetch(`${origin}/orders/7`)).text()).toBe('done')
      await expect(fetch(`${origin}/admin`)).rejects.toMatchObject({ code: 'grant_denied', status: 403 })
      const refusal = await fetchAs('worker', { scheme, grant: undefined, verifyResponses: false })(origin)
      expect(await refusal.json()).toEqual({ error: 'grant_required' })
    },
  )

  test.skipIf(!nginxPath)('the longest grant passes nginx', async () => {
    const upstream = await listen(
      SERVERS['node:http'](
        { ...partyOf('api'), schemes: [schemes[0], rfc9421({ origin: 'http://api.example' })], grants },
        () => new Response('done'),
      ),
    )
    const origin = await startNginx(`location / { proxy_pass ${upstream}; }`)
    const padded = (length: number) => {
      const long = Array(15).fill({ pathGlob: '/a'.repeat(240) })
      return rootGrant({ subject: 'worker', scopes: [...long, { pathGlob: '/'.padEnd(length, 'a') }] })
    }
    const longest = await padded(8001 - (await padded(1)).length)
    expect(longest).toHaveLength(8000)
    const viaNginx = (request: Request, init: RequestInit) =>
      fetch(request.url.replace('http://api.example', origin), init)
    const response = await fetchAs('worker', { scheme, grant: longest, fetch: viaNginx })(
      `http://api.example${'/a'.repeat(240)}`,
    )
    expect(await response.text()).toBe('done')
  })
})

test('a path must be covered as it is spelt too, since a router may not normalise it', async () => {
  const all = await rootGrant({ subject: 'worker' })
  const claim = { text: all, subject: 'worker', method: 'GET' }
  const admit = (path: string) => grants.admit(partyOf('api').receiver, { ...claim, path })
  expect(await admit('/orders/a/../7')).toMatchObject({ root: 'owner' })
  for (const path of [
    '/admin/../orders/7',
    '/orders/../admin',
    '//orders/7',
    '/orders/../admin//../orders/7',
    '/orders/%2e%2e//orders/7',
  ])
    expect(await admit(path)).toMatchObject({ code: 'grant_denied' })
})

test.each(['/a/*', '/a/**'])("%s does not reach Express's route for /a", async (pathGlob) => {
  const app = express()
    .use(expressMiddleware({ ...partyOf('api'), grants }))
    .get('/a', (_, response) => void response.send('all'))
    .get('/a/:id', (_, response) => void response.send('one'))
  const origin = await listen(app)
  const fetch = fetchAs('worker', { grant: await rootGrant({ subject: 'worker', scopes: [{ pathGlob }] }) })
  expect(await (await fetch(`${origin}/a/7`)).text()).toBe('one')
  for (const path of ['/a', '/a/', '/a//', '/a/?id=7'])
    await expect(fetch(origin + path), path).rejects.toMatchObject({ status: 403 })
})

test('a signature that leaves out the request cannot carry a grant', async () => {
  const { receiver } = partyOf('api')
  const sender = senderOf('worker', { format: 'json' })
  const envelope = (await sender.sign({ recipient: 'api', intent: 'TASK', content: '' })) as unknown as string
  const verify = (headers: object) =>
    verifyRequest(
      receiver,
      { method: 'GET', url: URL, headers: { 'x-7h3-envelope': envelope, ...headers } },
      { grants, acceptUnbound: true },
    )
  expect(await verify({ [HEADER]: grant })).toMatchObject({ code: 'binding_mismatch' })
  expect(await verify({})).toMatchObject({ code: 'grant_required' })
})

test("of two signatures, the subject's is taken", async () => {
  const { receiver } = partyOf('api')
  const request: any = { method: 'GET', url: URL }
  const sign = (id: string) => signHeaders(senderOf(id), request, { scheme: schemes[1], grant })
  request.headers = await sign('eve')
  request.headers = await sign('worker')
  expect(await verifyRequest(receiver, request, { schemes, grants })).toMatchObject({ sender: 'worker' })
})

test("a route's own middleware applies its own grants, or keeps the application's", async () => {
  const api = partyOf('api')
  const answer = (request: any, response: any) => void response.json(verifiedRequest(request).grant?.subjects)
  const app = express()
    .use(expressMiddleware({ ...api, grants }))
    .get('/orders/1', expressMiddleware({ ...api, allowedSenders: ['worker'] }), answer)
    .get('/orders/2', expressMiddleware({ ...api, grants: acceptGrants({ roots: ['owner'] }) }), answer)
    .get('/orders/3', expressMiddleware({ ...api, grants: acceptGrants({ roots: ['eve'] }) }), answer)
  const origin = await listen(app)
  const answers = await Promise.all(
    [1, 2, 3].map(async (id) => (await fetchAs('worker')(`${origin}/orders/${id}`)).json()),
  )
  expect(answers).toEqual([['planner', 'worker'], ['planner', 'worker'], { error: 'invalid_grant' }])
})

describe('the signed fetch', () => {
  const serve = (route: Route, options: object = {}) =>
    listen(SERVERS['node:http']({ ...partyOf('api'), grants, ...options }, route))

  test('asks its function at each redirect, and takes no grant to another origin', async () => {
    let strangerCalls = 0
    const stranger = await listen((_: any, response: any) => response.end(String(++strangerCalls)))
    const shown: unknown[] = []
    const origin = await serve(({ url, headers }) => {
      shown.push(headers.get(HEADER))
      return new Response(null, {
        status: 307,
        headers: { location: url.endsWith('1') ? '/orders/2' : stranger },
      })
    })
    const response = await fetchAs('worker', { grant: () => workerGrant() })(`${origin}/orders/1`)
    expect([response.headers.get('location'), new Set(shown).size, strangerCalls]).toEqual([stranger, 2, 0])
  })

  test.each([
    [403, 'constructor', 'forbidden'],
    [403, 'grant_other', 'forbidden'],
    [200, 'grant_expired', 'missing_signature'],
  ])('takes no hint from a %i that says %s', async (status, hint, code) => {
    const origin = await listen((_: any, response: any) =>
      response.writeHead(status, { 'x-sealwire-refusal': hint }).end(),
    )
    await expect(fetchAs('worker')(origin)).rejects.toMatchObject({ code })
  })

  test('streams an upload under a grant', async () => {
    const origin = await serve(
      async (request) =>
        new Response(`${(await request.text()).length} ${request.headers.get('transfer-encoding')}`),
      { streamUploads: true },
    )
    const init = {
      method: 'POST',
      body: new Blob(Array(40).fill('a'.repeat(50_000))).stream(),
      duplex: 'half',
    } as const
    const response = await fetchAs('worker', { streamUploads: true })(`${origin}/orders/7`, init)
    expect(await response.text()).toBe('2000000 chunked')
  })

  test('takes a grant as a file holds it', async () => {
    const saved = `\ufeff${JSON.stringify(JSON.parse(grant), null, 2).replaceAll('\n', '\r\n')}\r\n`
    const origin = await serve(({ headers }) => new Response(headers.get(HEADER)))
    expect(await (await fetchAs('worker', { grant: saved })(`${origin}/orders/7`)).text()).toBe(grant)
  })

  test('names the fix for a wrong option', async () => {
    expect(() => fetchAs('worker', { grant: 'worker.grant' })).toThrow(/grant must be the text/)
    expect(() => fetchAs('worker', { grants: grant })).toThrow(/did you mean grant\?/)
    await expect(fetchAs('worker', { grant: () => undefined })(URL)).rejects.toThrow(/grant must be the text/)
    expect(() => expressMiddleware({ ...partyOf('api'), grants: { roots: [] } as any })).toThrow(
      /acceptGrants/,
    )
    expect(() => expressMiddleware({ ...partyOf('api'), grant: grants } as any)).toThrow(
      /did you mean grants/,
    )
  })
})
