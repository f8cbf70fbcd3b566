import { join } from 'node:path'
import { createKeyFiles } from 'sealwire/node'
import { beforeAll, expect, test } from 'vitest'
import { parseScope } from '../../src/cli/grant-text.js'
import { workspace } from './workspace.js'

const { cwd, sealwire, write, read } = workspace()
const ISSUE = 'grant issue --key owner.key --to planner --scope /orders/** --ttl-ms 600000'
const VERIFY = 'grant verify --root owner.pub --key planner.pub --subject worker --path /orders/7'
let first: string
let grant: string

beforeAll(async () => {
  for (const name of ['owner', 'planner']) await createKeyFiles(join(cwd, name))
  first = (await sealwire(`${ISSUE} --max-delegations 1`)).stdout
  grant = (await sealwire('grant narrow --key planner.key --to worker --scope get,put:/orders/*', first))
    .stdout
})

test('verify takes a grant as an editor saves it, and a bare key under any label', async () => {
  write('saved.grant', `\ufeff${JSON.stringify(JSON.parse(grant), null, 2).replaceAll('\n', '\r\n')}\r\n\r\n`)
  write('bare.txt', JSON.parse(read('owner.pub')).publicKey)
  const { code, stdout } = await sealwire(`${VERIFY.replace('owner.pub', 'owner=bare.txt')} saved.grant`)
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^Allowed: owner > planner > worker until 2/)])
})

test.each([
  [`${VERIFY} --method POST`, 'grant_denied'],
  [`${VERIFY} --at 2200-01-01`, 'grant_expired'],
  [
    VERIFY.replace('--root owner.pub --key planner.pub', '--root planner.pub --key owner.pub'),
    'invalid_grant',
  ],
])('%s fails', async (line, expected) => {
  const { code, stdout } = await sealwire(`${line} --json`, grant)
  expect([code, JSON.parse(stdout).code]).toEqual([1, expected])
})

test("inspect shows each token, and escapes a peer's text", async () => {
  const { code, stdout } = await sealwire(
    'grant inspect',
    grant.replace('"worker"', '"a\\u001b[2J\\u202e\\n"'),
  )
  expect(code).toBe(0)
  expect(stdout.split('\n')).toEqual([
    'Not verified:',
    expect.stringMatching(/^owner > planner until .* further delegations 1\)$/),
    '  any method /orders/**',
    expect.stringContaining('planner > "a\\u001b[2J\\u202e\\n" until'),
    '  GET,PUT /orders/*',
    '',
  ])
  expect((await sealwire('grant inspect', 'hello')).code).toBe(1)
})

test.each([
  ['grant narrow --key planner.key --to worker --scope /**', /wider than its parent/],
  ['grant narrow --key owner.key --to worker', /Only the grant's subject/],
  [`${ISSUE} --max-delegations 8`, /--max-delegations must be a whole number from 0 to 7/],
  [`${ISSUE} --scope orders`, /--scope must be like/],
])('%s writes no grant', async (line, message) => {
  expect(await sealwire(line, first)).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(message),
  })
})

test.each(['GET,POST /a b/*', 'GET, POST /a b/*', ' GET,POST: /a b/* '])(
  'a scope may be typed as %j',
  (text) => {
    expect(parseScope(text)).toEqual({ pathGlob: '/a b/*', methods: ['GET', 'POST'] })
  },
)

test.each(['/orders/* GET', '/orders/* get, put', '/orders/*:GET,PUT', '/orders/*,GET'])(
  'the methods of %j must come first',
  (text) => {
    expect(() => parseScope(text)).toThrow(/methods first/)
  },
)

test.each(['/a b', '/books:search', 'GET /how to get'])('%j has no misplaced method', (text) => {
  expect(text).toContain(parseScope(text).pathGlob)
})
