import { describe, expect, test } from 'vitest'
import { checkVaultServer } from '../../../conformance/vault/harness.js'
import { MARKER } from '../../../conformance/vault/scenario.js'
import { runCli } from '../../support/cli.js'
import { listen, noise, startVault } from './support.js'

interface Seen {
  operation: string
  request: any
  status: number
  json: any
}

/** The real server, with its answers passed through a fault. */
function brokenServer(fault: (seen: Seen) => unknown) {
  const { server } = startVault()
  return listen(async (incoming) => {
    const body = incoming.method === 'POST' ? await incoming.text() : undefined
    const response = await server.fetch(
      new Request(incoming.url, { method: incoming.method, headers: incoming.headers, body }),
    )
    const operation = body ? incoming.url.split('/').at(-1)! : 'member'
    const seen = {
      operation,
      request: body && JSON.parse(body),
      status: response.status,
      json: await response.json(),
    }
    fault(seen)
    return Response.json(seen.json, { status: seen.status })
  })
}

const when = (operation: string, status: number, change: (seen: Seen) => unknown) => (seen: Seen) =>
  seen.operation === operation && seen.status === status && change(seen)
const answer =
  (status: number, json: object = {}) =>
  (seen: Seen) =>
    Object.assign(seen, { status, json })

async function failedChecks(url: string, timeoutMs = 30_000) {
  const results = await checkVaultServer(url, timeoutMs)
  expect(results).toHaveLength(24)
  return results.flatMap(({ failure }, index) => (failure === undefined ? [] : index + 1))
}

test.each<[string, number[], (seen: Seen) => unknown]>([
  ['nothing', [], () => {}],
  [
    'a null envelope when unchanged, as upstream sends',
    [],
    when('pull', 200, ({ json }) => (json.envelope ??= null)),
  ],
  ['logins that never fail', [3, 4], when('token', 401, answer(200, { token: 'free' }))],
  ['the body checked before the token', [5], when('repos', 401, answer(400))],
  ['no rule on the first roster', [7], when('repos', 403, answer(200))],
  ['ids that can be taken twice', [8], when('repos', 409, answer(200))],
  ['pulls that are never unchanged', [9], when('pull', 200, ({ json }) => (json.unchanged = false))],
  ['pulls that are always unchanged', [10], when('pull', 200, ({ json }) => (json.unchanged = true))],
  [
    'a damaged payload',
    [11, 19, 24],
    when('pull', 200, ({ json }) => json.envelope && (json.envelope.iv = noise(12))),
  ],
  ['plaintext in the answer', [12], when('pull', 200, ({ json }) => (json.debug = MARKER))],
  [
    'no encryption',
    [11, 13, 19, 24],
    when('pull', 200, ({ json }) => json.envelope && (json.envelope.ciphertext = btoa(MARKER))),
  ],
  ['a stuck version', [14], when('push', 200, ({ json }) => (json.payloadVersion = 1))],
  [
    'the last write winning',
    [15],
    when('push', 200, ({ json }) => Object.assign(json, { accepted: true, conflict: false })),
  ],
  ['conflicts as errors', [15], when('push', 200, (seen) => seen.json.conflict && (seen.status = 409))],
  ['no check of membership', [16, 21], when('pull', 403, answer(200))],
  ['a forgotten member', [17], when('add-member', 200, ({ json }) => json.members.pop())],
  ['a substituted key', [18], when('member', 200, ({ json }) => (json.x25519PublicKey = noise(32)))],
  ['a stuck epoch', [20], when('remove-member', 200, ({ json }) => (json.keyEpoch = 0))],
])('with %s, exactly the checks %j fail', async (_name, failed, fault) => {
  expect(await failedChecks(await brokenServer(fault))).toEqual(failed)
})

test('a short nonce fails the first check', async () => {
  const url = await brokenServer(when('challenge', 200, ({ json }) => (json.nonce = noise(16))))
  expect((await checkVaultServer(url, 30_000))[0].failure).toBe('the nonce has 16 bytes')
})

test('a server that says yes to everything, or nothing at all, passes no check', async () => {
  expect(await failedChecks(await listen(() => Response.json(null)))).toHaveLength(24)
  expect(await failedChecks(await listen(() => new Promise(() => {})), 50)).toHaveLength(24)
})

describe('sealwire conformance vault', () => {
  test('prints 24 passes with their sections, and prefers --server to the variable', async () => {
    const [url, broken] = [await listen(startVault().server.fetch), await listen(() => Response.json({}))]
    const { code, stdout } = await runCli(['conformance', 'vault', '--server', `${url}/`], {
      env: { AVP_SERVER_URL: broken },
    })
    expect([code, stdout.match(/^\[PASS\] §\d+ /gm)?.length, stdout.endsWith('24/24 passed\n')]).toEqual([
      0,
      24,
      true,
    ])
  })

  test('reads AVP_SERVER_URL, and exits with 1 on a failure', async () => {
    const env = { AVP_SERVER_URL: await brokenServer(when('repos', 409, answer(200))) }
    const { code, stdout } = await runCli(['conformance', 'vault'], { env })
    expect(stdout).toContain('[FAIL] §6 a taken id gets 409: expected status 409, got 200\n')
    expect([code, stdout.endsWith('23/24 passed, 1 failed\n')]).toEqual([1, true])
  })

  test('refuses what is not a URL', async () => {
    expect(await runCli(['conformance', 'vault', '--server', ''])).toMatchObject({ code: 2, stdout: '' })
  })
})
