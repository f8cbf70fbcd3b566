import {
  CreateMessageRequestSchema,
  ElicitRequestSchema,
  ListRootsRequestSchema,
} from '@modelcontextprotocol/sdk/types.js'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { freePort } from '../support/programs.js'
import {
  ALLOW_ALL,
  EVERYTHING,
  type Line,
  createRig,
  ended,
  eventually,
  isRunning,
  rawServer,
  textOf,
} from './rig.js'

const rig = await createRig(onTestFinished)
afterAll(rig.remove)

const SESSIONS = { isolation: 'session', ...ALLOW_ALL }
const DOCUMENT = 'demo://resource/static/document/features.md'

/** Blanks what differs from run to run: times and the ids of tasks. */
const steady = (value: unknown) =>
  JSON.parse(
    JSON.stringify(value, (key, inner) => (key === 'blob' ? atob(inner) : inner))
      .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z|\d+[:.]\d\d[:.]\d\d(\W+[AP]M)?/g, 'TIME')
      .replace(/\b[\da-f]{32}\b/g, 'ID'),
  )

/** Uses all that the server has but `gzip-file-as-resource`, which would fetch a URL. */
async function transcriptOf(line: Line, command: string[]) {
  const roots = [{ uri: 'file:///first', name: 'First' }]
  const client = await rig.sdkClient(line, command, (client) => {
    const on = (method: string, schema: unknown, answer: object) =>
      client.setRequestHandler(line === 'version 1' ? schema : method, () => answer)
    on('roots/list', ListRootsRequestSchema, { roots })
    on('sampling/createMessage', CreateMessageRequestSchema, {
      role: 'assistant',
      model: 'test',
      content: { type: 'text', text: 'A sampled reply' },
    })
    on('elicitation/create', ElicitRequestSchema, {
      action: 'accept',
      content: { name: 'Ada', interpretation: 'snake' },
    })
  })
  const answers: Record<string, any> = {}
  async function ask(method: string, params: object = {}, options?: object) {
    const answer = await client
      .request({ method, params }, z.looseObject({}), { timeout: 20_000, ...options })
      .catch(({ code, message, data }: any) => ({ failure: { code, message, data } }))
    return (answers[`${method} ${JSON.stringify(steady(params))}`] = answer)
  }
  const use = (name: string, input = {}, options?: object) =>
    ask('tools/call', { name, arguments: input }, options)
  const hear = (words: string) => eventually(words, () => JSON.stringify(client.heard).includes(words))

  // The server asks for the roots by itself, a moment after the handshake.
  await hear('Roots updated: 1')
  const { tools } = await ask('tools/list')
  await ask('ping')
  await use('echo', { message: 'é🙂\n"' })
  await use('get-sum', { a: 1, b: 2.5 })
  await use('get-sum', { a: 'not a number' })
  await use('get-annotated-message', { messageType: 'error', includeImage: true })
  await use('get-resource-links', { count: 2 })
  await use('get-resource-reference', { resourceType: 'Blob', resourceId: 2 })
  await use('get-structured-content', { location: 'Chicago' })
  await use('get-tiny-image')
  const environment = await use('get-env')
  environment.content[0].text = JSON.parse(environment.content[0].text).PATH
  await use('trigger-long-running-operation', { duration: 0.1, steps: 3 }, { onprogress() {} })
  await use('trigger-sampling-request', { prompt: 'Say something' })
  await use('trigger-elicitation-request')

  roots.push({ uri: 'file:///second', name: 'Second' })
  await client.sendRootsListChanged()
  await hear('Roots updated: 2')
  await use('get-roots-list')

  await ask('prompts/list')
  await ask('prompts/get', { name: 'args-prompt', arguments: { city: 'Oslo' } })
  await ask('prompts/get', { name: 'no-such-prompt' })
  await ask('resources/list')
  const { resourceTemplates } = await ask('resources/templates/list')
  for (const uri of [DOCUMENT, 'demo://resource/dynamic/text/3', 'demo://nowhere'])
    await ask('resources/read', { uri })
  await ask('completion/complete', {
    ref: { type: 'ref/prompt', name: 'completable-prompt' },
    argument: { name: 'name', value: 'A' },
    context: { arguments: { department: 'Engineering' } },
  })
  await ask('completion/complete', {
    ref: { type: 'ref/resource', uri: resourceTemplates[0].uriTemplate },
    argument: { name: 'resourceId', value: '7' },
  })

  await ask('resources/subscribe', { uri: DOCUMENT })
  await use('toggle-subscriber-updates', { turn: 'on' })
  await use('toggle-subscriber-updates', { turn: 'off' })
  await use('toggle-simulated-logging', { turn: 'on' })
  await use('toggle-simulated-logging', { turn: 'off' })
  await Promise.all([
    hear('notifications/resources/updated'),
    eventually('a random log', () => client.heard.some(isRandomLog)),
  ])
  // Now the server's note of the next request is not sent.
  await ask('logging/setLevel', { level: 'error' })
  await ask('resources/unsubscribe', { uri: DOCUMENT })

  const research = { name: 'simulate-research-query', arguments: { topic: 'python', ambiguous: true } }
  const { taskId } = (await ask('tools/call', { ...research, task: { ttl: 60_000 } })).task
  await ask('tasks/result', { taskId })
  await ask('tasks/get', { taskId })
  await ask('tasks/list')
  await ask('tasks/cancel', { taskId })
  await hear('"status":"completed"')

  // Kinds of message may overtake each other. The first list changes race the handshake, and timers repeat an update.
  const heard: Record<string, unknown[]> = {}
  for (const { method, params } of client.heard.filter((message: any) => !isRandomLog(message)))
    if (!method.endsWith('/list_changed')) (heard[method] ??= []).push(params)
  heard['notifications/resources/updated']!.length = 1
  const server = [client.getServerVersion(), client.getServerCapabilities(), client.getInstructions()]
  // Its timers would keep a direct server running.
  process.kill(client.transport.pid)
  return steady({ server, toolCount: tools.length, answers, heard })
}

const isRandomLog = ({ params }: any) => /level.message/.test(params?.data)

test.each(['version 1', 'version 2'] as const)(
  'a client of %s cannot tell server-everything behind the gateway from the server itself',
  async (line) => {
    const [direct, relayed] = await Promise.all([
      transcriptOf(line, EVERYTHING),
      rig
        .startGateway(SESSIONS, EVERYTHING)
        .then((gateway) => transcriptOf(line, gateway.connect()))
        .catch((error) => error),
    ])
    expect(direct.toolCount).toBe(16)
    expect(Object.keys(direct.heard).sort()).toEqual([
      'elicitation/create',
      'notifications/message',
      'notifications/progress',
      'notifications/resources/updated',
      'notifications/tasks/status',
      'roots/list',
      'sampling/createMessage',
    ])
    const failed = Object.keys(direct.answers).filter(
      (key) => direct.answers[key].failure || direct.answers[key].isError,
    )
    expect(failed).toEqual(
      ['not a number', 'no-such-prompt', 'nowhere', 'tasks/cancel'].map((word) =>
        expect.stringContaining(word),
      ),
    )
    if (relayed instanceof Error) throw relayed
    expect(relayed).toEqual(direct)
  },
)

describe.skipIf(process.platform !== 'linux')('sessions', () => {
  const start = (settings = {}) => rig.startGateway({ isolation: 'session', ...settings }, rawServer())

  async function join(command: string[]) {
    const client = await rig.lineClient(command)
    return { ...client, pid: textOf(await client.call('pid')) }
  }

  async function expectFreshServer({ call, pid, handshake }: Awaited<ReturnType<typeof join>>) {
    expect(JSON.parse(textOf(await call('handshake')))).toMatchObject({ params: handshake, isComplete: true })
    expect(textOf(await call('pid'))).toMatch(new RegExp(`^(?!${pid}$)\\d+$`))
  }

  test('each connection has its own process, which no other can harm', async () => {
    const gateway = await start()
    const clients = await Promise.all(['alice', 'alice', 'bob'].map((name) => join(gateway.connect(name))))
    expect(new Set(clients.map(({ pid }) => pid)).size).toBe(3)
    expect(await clients[0]!.call('die')).toHaveProperty('error')
    for (const { call, pid } of clients.slice(1)) expect(textOf(await call('pid'))).toBe(pid)
  })

  test('a caller has at most maxSessions, and one that ends makes room', async () => {
    const gateway = await start({ maxSessions: 2 })
    const [first, second] = await Promise.all([join(gateway.connect()), join(gateway.connect())])
    await expect(join(gateway.connect())).rejects.toMatchObject({ data: { denied: 'busy' } })
    await join(gateway.connect('bob'))
    first.child.stdin.end()
    await ended(first.pid)
    await join(gateway.connect())
    expect(textOf(await second.call('pid'))).toBe(second.pid)
  })

  test('an idle process ends, but not one with an open call, and connect gets a new one', async () => {
    const gateway = await start({ sessionIdleMs: 1000 })
    const busy = await rig.lineClient(gateway.connect())
    const held = busy.call('hold', {}, 'held').catch((error) => error)
    await busy.progressOf('held')
    const idle = await join(gateway.connect())
    await ended(idle.pid)
    await expectFreshServer(idle)
    await busy.call('release')
    expect(textOf(await held)).toBe('released')
  })

  test('connect outlasts a restart of the gateway', async () => {
    const port = await freePort()
    const gateway = await start({ port })
    const client = await join(gateway.connect())
    expect(await gateway.stop()).toBe(0)
    await ended(client.pid)
    await start({ port })
    await expectFreshServer(client)
  })

  test("the process ends when connect's input does, or on SIGTERM to connect", async () => {
    const gateway = await start()
    const [first, second] = await Promise.all([join(gateway.connect()), join(gateway.connect())])
    first.child.stdin.end()
    await Promise.all([ended(first.pid), ended(first.child.pid!)])
    expect(isRunning(second.pid)).toBe(true)
    await second.stop()
    await ended(second.pid)
  })
})
