import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { mcpBinding } from '../../src/binding/built-in.js'
import { ENVELOPE_KEY, call } from '../mcp/support.js'
import { nginxPath, startNginx } from '../support/nginx.js'
import { MODERN, carriersIn, createRig, rawServer, sdkServer, textOf } from './rig.js'

const rig = await createRig(onTestFinished)
afterAll(rig.remove)

describe('JSON passes as it was written', () => {
  const SAMPLE = String.raw`{"big":12345678901234567890123,"odd":9007199254740993,"one":1.0,"wide":1e20,"zero":-0,"text":"\u00e9é\/\ud83d\ude00\u000A\"","10":"a","2":"b","1":[0.10, 1E+2]}`
  const server = rawServer('--sample', SAMPLE)
  // A list, so that the gateway has to cut tools out of `tools/list`.
  const allowedTools = ['mirror', 'sample-result', 'sample-error']
  const through = async (settings: object, command?: string[]) =>
    (await rig.startGateway({ allowedTools, ...settings }, command)).connect()

  test.each<[string, () => Promise<string[]>]>([
    ['directly', async () => server],
    ['to a shared server', () => through({}, server)],
    ["to a session's server", () => through({ isolation: 'session' }, server)],
    [
      'to a URL server',
      async () => through({ servers: { raw: { url: (await rig.urlServer(server)).url } } }),
    ],
  ])('%s', async (route, command) => {
    const { ask, progressOf } = await rig.lineClient(await command())
    const mirrored = await ask('tools/call', `{"name":"mirror","arguments":${SAMPLE}}`)
    expect.soft(textOf(JSON.parse(mirrored)), 'arguments').toContain(`"arguments":${SAMPLE}`)

    const result = await ask('tools/call', '{"name":"sample-result","_meta":{"progressToken":"p"}}')
    expect.soft(result, 'result').toContain(`"structuredContent":${SAMPLE}`)
    const progress = await progressOf('p')
    expect.soft(progress, 'progress').toContain('"progress":1.0,"total":1e20')
    expect.soft(progress, 'progress').toContain(`"sample":${SAMPLE}`)
    expect.soft(await ask('tools/call', '{"name":"sample-error"}'), 'error').toContain(`"data":${SAMPLE}`)

    const list = await ask('tools/list')
    expect
      .soft(list, 'list')
      .toContain(`{"name":"mirror","inputSchema":{"type":"object","default":${SAMPLE}}}`)
    expect(list.includes('forbidden')).toBe(route === 'directly')
  })
})

describe('a call that two parsers could read differently', () => {
  const CALL = '"method":"tools/call"'
  const PARAMS = '"params":{"name":"echo","arguments":{"text":"ambiguous"}}'
  const withParams = (members: string) => `${CALL},"params":{${members},"arguments":{"text":"ambiguous"}}`
  const AMBIGUOUS = Object.entries({
    'name twice': withParams('"name":"forbidden","name":"echo"'),
    'name twice, once escaped': withParams(String.raw`"n\u0061me":"forbidden","name":"echo"`),
    'method twice': `"method":"resources/read",${CALL},${PARAMS}`,
    'params twice': `${CALL},"params":{"name":"forbidden"},${PARAMS}`,
    'a key twice, deep in the arguments': `${CALL},"params":{"name":"echo","arguments":{"text":"ambiguous","a":[{"b":1,"b":2}]}}`,
    Name: withParams('"name":"echo","Name":"forbidden"'),
    ARGUMENTS: withParams('"name":"echo","ARGUMENTS":{}'),
    _Meta: withParams('"name":"echo","_Meta":{"sealwire/sender":"bob"}'),
    Method: `${CALL},"Method":"resources/read",${PARAMS}`,
    Params: `${CALL},${PARAMS},"Params":{"name":"forbidden"}`,
    'params with a long s, which Go folds': `${CALL},${PARAMS},"paramſ":{"name":"forbidden"}`,
  }).map(([name, members]) => ({ name, line: `{"jsonrpc":"2.0","id":"${name}",${members}}` }))

  test.each([
    ['a shared server', {}],
    ["a session's server", { isolation: 'session' }],
  ])('is refused, and never reaches %s', async (which, settings) => {
    const journal = join(rig.cwd, `journal of ${which}`)
    const gateway = await rig.startGateway(
      { allowedTools: ['echo'], ...settings },
      rawServer('--journal', journal),
    )
    const client = await rig.lineClient(gateway.connect())
    const { post } = gateway.caller()

    for (const { name, line } of AMBIGUOUS) {
      client.write(line)
      expect.soft(JSON.parse(await client.answerTo(name)), `${name}, through connect`).toHaveProperty('error')

      // A caller need not use connect.
      const message = { recipient: 'gateway', intent: 'TASK', content: line } as const
      const _meta = { [ENVELOPE_KEY]: await mcpBinding.signEnvelope(rig.senderOf('alice'), message) }
      const carrier = JSON.stringify({ jsonrpc: '2.0', id: name, method: 'tools/call', params: { _meta } })
      const answers = []
      for await (const answer of carriersIn(await post(carrier).response)) answers.push(Object.keys(answer))
      expect.soft(answers, `${name}, signed as it is`).toEqual([expect.arrayContaining(['error'])])
    }

    // The keys of the arguments are the tool's own.
    expect(textOf(await client.call('echo', { text: 'plain', a: 1, A: 2, Name: 3, Params: 4 }))).toBe('plain')
    const seen = readFileSync(journal, 'utf8')
    expect(seen).toContain('plain')
    expect(seen).not.toMatch(/ambiguous|forbidden/)
  })
})

describe('revisions', () => {
  async function pairFrom(line: Parameters<typeof rig.sdkClient>[0], command: string[]) {
    const client = await rig.sdkClient(line, command)
    const { outputSchema } = (await client.listTools()).tools.find(({ name }: any) => name === 'pair')
    const { content, structuredContent } = await client.callTool({ name: 'pair', arguments: {} })
    return { pid: await call(client, 'pid'), seen: { outputSchema, content, structuredContent } }
  }

  test.each([
    ['one shared process', {}, 1],
    ['a process each', { isolation: 'session' }, 2],
  ])(
    'clients of both see an array outputSchema as they would directly, from %s',
    async (_, settings, processes) => {
      const both = (command: string[]) =>
        Promise.all([pairFrom('version 1', command), pairFrom(MODERN, command)])
      const direct = (await both(sdkServer())).map(({ seen }) => seen)
      expect(direct.map(({ structuredContent }) => structuredContent)).toEqual([{ result: [1, 2] }, [1, 2]])
      const relayed = await both((await rig.startGateway(settings, sdkServer())).connect())
      expect(relayed.map(({ seen }) => seen)).toEqual(direct)
      expect(new Set(relayed.map(({ pid }) => pid)).size).toBe(processes)
    },
  )

  test.each([
    ['ignores', 'ignore'],
    ['exits on', 'exit'],
  ])('a server that %s server/discover starts promptly, and again after a crash', async (_, discover) => {
    const startedAt = Date.now()
    const alice = (await rig.startGateway({}, rawServer('--discover', discover))).caller()
    expect(textOf(await alice.call('echo', { text: 'first' }))).toBe('first')
    expect(Date.now() - startedAt).toBeLessThan(10_000)
    await alice.call('die')
    expect(textOf(await alice.call('echo', { text: 'second' }))).toBe('second')
  })

  test('a server of both that is slow to start still runs as the later', async () => {
    const gateway = await rig.startGateway({}, sdkServer('--delay', '3000'))
    expect((await pairFrom(MODERN, gateway.connect())).seen.structuredContent).toEqual([1, 2])
  })
})

test.skipIf(!nginxPath)('progress gets through nginx while its call is open', async () => {
  const gateway = await rig.startGateway({}, rawServer())
  const origin = await startNginx(`location / { proxy_pass ${new URL(gateway.url).origin}; }`)
  const client = await rig.lineClient(rig.connectCommand(`${origin}/mcp`))
  const held = client.call('hold', {}, 'held').catch((error) => error)
  await client.progressOf('held')
  await client.call('release')
  expect(textOf(await held)).toBe('released')
})
