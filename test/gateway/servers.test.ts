import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { z } from 'zod'
import { INFO, call } from '../mcp/support.js'
import { ALLOW_ALL, EVERYTHING, type Line, MODERN, createRig, eventually, sdkServer, textOf } from './rig.js'

const rig = await createRig(onTestFinished)
afterAll(rig.remove)

const named = (name: string, kind: string) => sdkServer('--name', name, '--kind', kind)
const stdio = ([command, ...args]: string[]) => ({ command, args })
const namesIn = (list: { name: string }[]) => list.map(({ name }) => name)
const ask = (client: any, method: string, params = {}) =>
  client.request({ method, params }, z.looseObject({}))

describe('several servers', () => {
  test('are offered as one to clients of both revisions, with a prefix where names clash', async () => {
    const [c, d] = await Promise.all([
      rig.urlServer(named('c', 'v1-sessions')),
      rig.urlServer(named('d', 'modern-only')),
    ])
    const servers = {
      a: stdio(named('a', 'v1')),
      b: stdio(named('b', 'v2')),
      c: { url: c.url },
      d: { url: d.url },
    }
    const gateway = await rig.startGateway({ ...ALLOW_ALL, servers })
    for (const [index, line] of (['version 1', MODERN] as const).entries()) {
      const client = await rig.sdkClient(line, gateway.connect())
      const tools = namesIn((await client.listTools()).tools)
      const prompts = namesIn((await client.listPrompts()).prompts)
      const resources = namesIn((await client.listResources()).resources)
      expect(tools.filter((name) => /whoami|pair/.test(name)).sort()).toEqual([
        'a__whoami',
        'b__pair',
        'b__whoami',
        'c__whoami',
        'd__pair',
        'd__whoami',
      ])
      expect(prompts).toHaveLength(8)
      await expect(call(client, 'whoami')).rejects.toThrow()
      for (const name of Object.keys(servers)) {
        expect(tools).toContain(`count-${name}`)
        expect(await call(client, `count-${name}`)).toBe(String(index + 1))
        expect(await call(client, `${name}__whoami`)).toBe(name)
        for (const prompt of [`${name}__greet`, `prompt-${name}`]) {
          expect(prompts).toContain(prompt)
          expect((await client.getPrompt({ name: prompt })).messages[0].content.text).toBe(name)
        }
        const uri = `note://${name}/a`
        expect(resources).toContain(uri)
        expect((await client.readResource({ uri })).contents).toEqual([{ uri, text: name }])
      }
    }
  })

  test('the policy judges the name that the caller sees, with or without a listing first', async () => {
    const servers = { a: stdio(named('a', 'v1')), b: stdio(named('b', 'v1')) }
    const gateway = await rig.startGateway({ servers, allowedTools: ['a__whoami', 'count-b'] })
    const client = await rig.sdkClient('version 2', gateway.connect())
    expect([await call(client, 'a__whoami'), await call(client, 'count-b')]).toEqual(['a', '1'])
    for (const name of ['b__whoami', 'whoami', 'count-a', 'a__count-a'])
      await expect(call(client, name)).rejects.toMatchObject({ code: -32601 })
    expect(namesIn((await client.listTools()).tools).sort()).toEqual(['a__whoami', 'count-b'])
  })

  test('one that goes down fails alone, and no name changes its meaning', async () => {
    const far = await rig.urlServer(named('far', 'v2'))
    const gateway = await rig.startGateway({
      servers: { near: stdio(named('near', 'v1')), far: { url: far.url } },
    })
    const client = await rig.sdkClient('version 1', gateway.connect())
    expect(await call(client, 'far__whoami')).toBe('far')
    await far.stop()
    await expect(call(client, 'far__whoami')).rejects.toMatchObject({ code: -32000 })
    expect(namesIn((await client.listTools()).tools)).toContain('near__whoami')
    expect(await call(client, 'near__whoami')).toBe('near')
  })

  test.each(['shared', 'session'])('one that is down at the start joins a %s client', async (isolation) => {
    const far = await rig.urlServer(named('far', 'v1-sessions'))
    await far.stop()
    const servers = { near: stdio(named('near', 'v1')), far: { url: far.url } }
    const gateway = await rig.startGateway({ ...ALLOW_ALL, isolation, servers })
    const client = await rig.sdkClient('version 1', gateway.connect())
    expect(await call(client, 'whoami')).toBe('near')
    await far.startAgain()
    await eventually('a list change', () => client.heard.length)
    expect(await call(client, 'count-far')).toBe('1')
    await gateway.logged("Several servers now have 'whoami'")

    const uri = 'note://far/a'
    await client.subscribeResource({ uri })
    await call(client, 'far__touch', { uri })
    await eventually('an update', () => JSON.stringify(client.heard).includes(uri))
  })
})

test.each(['v1', 'v1-sessions', 'v2', 'modern-only'])(
  'the first call after a restart of a %s URL server runs, once',
  async (kind) => {
    const server = await rig.urlServer(named('far', kind))
    const direct = new Client(INFO, { versionNegotiation: { mode: 'auto' } })
    await direct.connect(new StreamableHTTPClientTransport(new URL(server.url)))
    expect(await call(direct, 'count-far')).toBe('1')
    await direct.close()

    const alice = (await rig.startGateway({ servers: { far: { url: server.url } } })).caller()
    const count = async () => textOf(await alice.call('count-far'))
    expect(await count()).toBe('2')
    await server.stop()
    await server.startAgain()
    expect([await count(), await count()]).toEqual(['1', '2'])
  },
)

describe('the shared server', () => {
  const UPDATED = 'notifications/resources/updated'
  const note = (path: string) => `note://sdk/${path}`
  const heardOf = (client: any, method: string) =>
    client.heard.filter((message: any) => message.method === method)

  /** Subscribes in the way of the client's revision, and gives the function that undoes it. */
  async function subscribe(line: Line, client: any, uri: string) {
    if (line === MODERN) {
      const subscription = await client.listen({ resourceSubscriptions: [uri] })
      return () => subscription.close()
    }
    await client.subscribeResource({ uri })
    return () => client.unsubscribeResource({ uri })
  }

  async function updatesTo(client: any, count: number) {
    await eventually(`${count} updates`, () => heardOf(client, UPDATED).length >= count)
    return heardOf(client, UPDATED).map(({ params }: any) => params.uri)
  }

  test.each(['version 1', MODERN] as const)(
    'is one that tells a direct client of %s of changes',
    async (line) => {
      const client = await rig.sdkClient(line, sdkServer())
      await subscribe(line, client, note('a'))
      if (line === MODERN) await client.listen({ toolsListChanged: true })
      for (const path of ['b', 'a']) await call(client, 'touch', { uri: note(path) })
      expect(await updatesTo(client, 1)).toEqual([note('a')])
      await call(client, 'grow')
      await eventually('a list change', () => heardOf(client, 'notifications/tools/list_changed').length)
    },
  )

  test.each(['v1', 'v2'])(
    'on %s tells everyone of list changes, and only subscribers of updates',
    async (kind) => {
      const gateway = await rig.startGateway(ALLOW_ALL, sdkServer('--kind', kind))
      const [alice, bob] = await Promise.all([
        rig.sdkClient('version 1', gateway.connect('alice')),
        rig.sdkClient(MODERN, gateway.connect('bob')),
      ])
      const capabilities = { tools: { listChanged: true }, resources: { subscribe: true } }
      for (const client of [alice, bob]) expect(client.getServerCapabilities()).toMatchObject(capabilities)
      async function touch(...paths: string[]) {
        for (const path of paths) await call(alice, 'touch', { uri: note(path) })
      }

      await subscribe('version 1', alice, note('a'))
      await subscribe(MODERN, bob, note('b'))
      const leave = await subscribe('version 1', alice, note('both'))
      await subscribe(MODERN, bob, note('both'))
      await touch('a', 'b', 'both')
      expect(await updatesTo(alice, 2)).toEqual(['a', 'both'].map(note))
      expect((await updatesTo(bob, 2)).sort()).toEqual(['b', 'both'].map(note))

      // One caller's leaving does not end another's subscription.
      await leave()
      await touch('both', 'a')
      expect(await updatesTo(alice, 3)).toEqual(['a', 'both', 'a'].map(note))
      expect((await updatesTo(bob, 3)).sort()).toEqual(['b', 'both', 'both'].map(note))

      await bob.listen({ toolsListChanged: true })
      await call(alice, 'grow')
      for (const client of [alice, bob]) {
        await eventually('a list change', () => heardOf(client, 'notifications/tools/list_changed').length)
        expect(await call(client, 'grown')).toBe('grown')
      }
    },
  )

  test('passes on no logs, sampling, elicitation or roots', async () => {
    const server = sdkServer('--kind', 'v1')
    const answerAll = (client: any) => (client.fallbackRequestHandler = async () => ({}))
    const direct = await rig.sdkClient('version 1', server, answerAll)
    expect(await call(direct, 'pester')).toBe('answered,answered,answered')
    expect(direct.heard).toHaveLength(4)

    const client = await rig.sdkClient(
      'version 1',
      (await rig.startGateway(ALLOW_ALL, server)).connect(),
      answerAll,
    )
    expect(client.getServerCapabilities()).not.toHaveProperty('logging')
    expect(await call(client, 'pester')).toBe('-32601,-32601,-32601')
    await client.ping()
    expect(client.heard).toEqual([])
  })

  test('shows a task only to its owner', async () => {
    const gateway = await rig.startGateway(ALLOW_ALL, EVERYTHING)
    const [alice, bob] = await Promise.all(
      ['alice', 'bob'].map((name) => rig.sdkClient('version 1', gateway.connect(name))),
    )
    const research = { name: 'simulate-research-query', arguments: { topic: 'bees' }, task: { ttl: 60_000 } }
    const { taskId } = (await ask(alice, 'tools/call', research)).task
    for (const method of ['tasks/get', 'tasks/result', 'tasks/cancel'])
      await expect(ask(bob, method, { taskId })).rejects.toThrow()
    expect((await ask(bob, 'tasks/list')).tasks).toEqual([])
    expect((await ask(alice, 'tasks/list')).tasks).toMatchObject([{ taskId }])

    expect((await ask(alice, 'tasks/result', { taskId })).content[0].text).toContain('Research Report: bees')
    expect(await ask(alice, 'tasks/get', { taskId })).toMatchObject({ status: 'completed' })
    await eventually('its status', () => heardOf(alice, 'notifications/tasks/status').length)
    expect(JSON.stringify(bob.heard)).not.toContain(taskId)
  })
})
