// The gateway, its servers and its callers as real processes on loopback. The soak uses this too, so it has no Vitest.
import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { Agent, type IncomingMessage, request as httpRequest } from 'node:http'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { text as readText } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { Client } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { Client as ClientV1 } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport as StdioTransportV1 } from '@modelcontextprotocol/sdk/client/stdio.js'
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { signedTransport } from 'sealwire/mcp'
import { createKeyFiles, nodeCrypto } from 'sealwire/node'
import { CLI, runCli } from '../support/cli.js'
import { ROOT, temporaryFolder } from '../support/programs.js'

export const MIB = 1_048_576
export const MODERN = 'version 2 on 2026-07-28'
export type Line = 'version 1' | 'version 2' | typeof MODERN

const PATIENCE_MS = 20_000
const INFO = { name: 'test', version: '1.0.0' }
const HEADERS = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' }

export const fixture = (name: string) => join(import.meta.dirname, 'fixtures', name)
export const rawServer = (...args: string[]) => [process.execPath, fixture('raw-server.mjs'), ...args]
export const sdkServer = (...args: string[]) => [process.execPath, fixture('sdk-server.mjs'), ...args]
export const EVERYTHING = [
  process.execPath,
  join(ROOT, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js'),
  'stdio',
]

/** Settings that let every caller do everything. */
export const ALLOW_ALL = { allowedMethods: '*', allowedResources: '*', allowedPrompts: '*' }
export const CAPABILITIES = { sampling: {}, elicitation: {}, roots: { listChanged: true } }

/** The text of a tool's result, or else the whole answer, for the failure to show. */
export const textOf = (answer: any) => answer?.result?.content?.[0]?.text ?? answer

export const denialOf = (answer: any) => answer?.error?.data?.denied ?? answer

/** Fails with the name of what it waited for, which a test's own timeout would not give. */
export function within<T>(what: string, promise: Promise<T>, ms = PATIENCE_MS): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`Waited ${ms} ms in vain for ${what}`)), ms)
    promise.then(resolve, reject).finally(() => clearTimeout(timer))
  })
}

/** Polls until `find` gives something truthy. */
export async function eventually<T>(what: string, find: () => T): Promise<NonNullable<Awaited<T>>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(10)) {
    const found = await find()
    if (found) return found
  }
  throw new Error(`Waited ${PATIENCE_MS} ms in vain for ${what}`)
}

function statusOf(pid: number | string, field: string) {
  try {
    return new RegExp(`^${field}:\\s*(\\S+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]
  } catch {
    return undefined
  }
}

/** An orphan that has ended stays a zombie where nothing reaps it. */
export const isRunning = (pid: number | string) => (statusOf(pid, 'State') ?? 'Z') !== 'Z'
export const ended = (pid: number | string) => eventually(`the end of process ${pid}`, () => !isRunning(pid))

export const hasExited = (child: ChildProcess) => child.exitCode !== null || child.signalCode !== null

/** `onEnd` takes what must be undone, last first: in a test, it is `onTestFinished`. */
export async function createRig(onEnd: (undo: () => Promise<void> | void) => void) {
  const { path: cwd, remove } = temporaryFolder()
  for (const name of ['gateway', 'alice', 'bob', 'eve']) await createKeyFiles(join(cwd, name))
  const read = (name: string) => JSON.parse(readFileSync(join(cwd, name), 'utf8'))
  let configs = 0

  function start([command, ...args]: string[], env = {}) {
    const child = spawn(command!, args, { cwd, env: { ...process.env, ...env } })
    const output = { lines: [] as string[], stderr: '' }
    createInterface(child.stdout).on('line', (line) => output.lines.push(line))
    child.stderr.on('data', (chunk) => (output.stderr += chunk))
    child.stdin.on('error', () => {})
    const exited = once(child, 'exit')
    let isSpent = false
    child.stdout.on('close', () => (isSpent = true))

    async function stop(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal)
      await within('an exit', exited, 10_000).catch(() => child.kill('SIGKILL'))
      return (await exited)[0]
    }
    onEnd(async () => void (await stop()))

    const line = (what: string, isIt: (line: string) => boolean = () => true) =>
      eventually(what, () => {
        const found = output.lines.find(isIt)
        if (found === undefined && isSpent && hasExited(child))
          throw new Error(`It exited with ${child.exitCode} before ${what}: ${output.stderr.slice(-2000)}`)
        return found
      })
    return { child, output, stop, line }
  }

  /** Runs a fixture over HTTP. */
  async function urlServer(command: string[], port = '0') {
    const { stop, line } = start([...command, '--port', port])
    port = await line('its port')
    return { url: `http://127.0.0.1:${port}/mcp`, stop, startAgain: () => urlServer(command, port) }
  }

  /** A client that writes and reads lines of text, once it has shaken hands. */
  async function lineClient(command: string[]) {
    const program = start(command)
    let ids = 0
    const write = (text: string) => void program.child.stdin.write(`${text}\n`)
    const answerTo = (id: unknown) =>
      program.line(`the answer to request ${id}`, (line) => JSON.parse(line).id === id)
    const progressOf = (token: unknown) =>
      program.line(`progress of ${token}`, (line) => JSON.parse(line).params?.progressToken === token)

    /** `params` and the answer are JSON text. */
    function ask(method: string, params = '{}') {
      write(`{"jsonrpc":"2.0","id":${++ids},"method":"${method}","params":${params}}`)
      return answerTo(ids)
    }
    const call = async (name: string, input = {}, progressToken?: string) =>
      JSON.parse(
        await ask('tools/call', JSON.stringify({ name, arguments: input, _meta: { progressToken } })),
      )

    const handshake = { protocolVersion: '2025-11-25', capabilities: CAPABILITIES, clientInfo: INFO }
    const { error } = JSON.parse(await ask('initialize', JSON.stringify(handshake)))
    if (error) throw Object.assign(new Error(error.message), error)
    write('{"jsonrpc":"2.0","method":"notifications/initialized"}')
    return { ...program, handshake, write, answerTo, progressOf, ask, call }
  }

  /** An SDK client, whose `heard` has the server's own requests and notifications. `prepare` adds handlers. */
  async function sdkClient(line: Line, [command, ...args]: string[], prepare?: (client: any) => void) {
    const options = {
      capabilities: prepare ? CAPABILITIES : {},
      ...(line === MODERN && { versionNegotiation: { mode: { pin: '2026-07-28' } } }),
    }
    const [SdkClient, Transport]: any[] =
      line === 'version 1' ? [ClientV1, StdioTransportV1] : [Client, StdioClientTransport]
    const client = new SdkClient(INFO, options)
    const transport = new Transport({ command, args, cwd, stderr: 'ignore' })
    prepare?.(client)
    onEnd(() => client.close())
    await client.connect(transport)
    const heard: any[] = []
    const deliver = transport.onmessage
    transport.onmessage = (message: any, ...rest: unknown[]) => {
      if (message.method) heard.push(structuredClone({ method: message.method, params: message.params }))
      deliver(message, ...rest)
    }
    return Object.assign(client, { heard })
  }

  const connectCommand = (url: string, name = 'alice', ...args: string[]) => [
    process.execPath,
    CLI,
    'connect',
    '--key',
    `${name}.key`,
    ...(args.includes('--peer-key') ? args : ['--peer-key', 'gateway.pub', ...args]),
    url,
  ]

  const senderOf = (id: string) => createSender({ id, key: read(`${id}.key`), crypto: nodeCrypto })

  /** Calls over HTTP, with no `connect` between. */
  function httpCaller(url: string, id: string) {
    const agent = new Agent({ keepAlive: true, timeout: 2000 })
    onEnd(() => agent.destroy())
    const sender = senderOf(id)
    const receiver = createReceiver({
      id,
      keys: [{ sender: 'gateway', ...read('gateway.pub') }],
      replayCache: createMemoryReplayStore(),
      maxBytes: 64 * MIB,
      crypto: nodeCrypto,
    })
    let ids = 0

    function post(body: string) {
      const request = httpRequest(url, { method: 'POST', agent, headers: HEADERS })
      const response = new Promise<IncomingMessage>((resolve, reject) =>
        request.on('response', resolve).on('error', reject),
      )
      response.catch(() => {})
      const sent = new Promise((resolve) => request.on('close', resolve).end(body, () => resolve(true)))
      return { response, sent, hangUp: () => void request.destroy() }
    }

    /** Sends a call. Nothing of its answer is read before `answer` is called. */
    async function open(name: string, input = {}, onProgress?: (params: any) => void) {
      const requestId = ++ids
      let isCancelled = false
      const posts: ReturnType<typeof post>[] = []
      const wire: any = {
        async start() {},
        async close() {},
        send: async (carrier: unknown) => void posts.push(post(JSON.stringify(carrier))),
      }
      const transport: any = signedTransport(wire, { sender, receiver, peer: 'gateway' })
      const verified = new Promise((resolve) => {
        transport.onmessage = (message: any) =>
          message.method ? onProgress?.(message.params) : resolve(message)
      })
      await transport.start()
      const params = { name, arguments: input, ...(onProgress && { _meta: { progressToken: requestId } }) }
      await transport.send({ jsonrpc: '2.0', id: requestId, method: 'tools/call', params })
      const { response, sent, hangUp } = posts[0]!

      /** The verified answer, or an unsigned error as it came, or nothing if the stream ends first. */
      async function answer(): Promise<any> {
        let last: any
        for await (const carrier of carriersIn(await response)) {
          if (!carrier.method) last = carrier
          if (!carrier.error || carrier.error.data?.['sealwire/envelope']) wire.onmessage(carrier)
          else return carrier
        }
        // After a cancellation, the transport takes no answer.
        return last && !isCancelled ? verified : undefined
      }
      async function cancel() {
        isCancelled = true
        await transport.send({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId } })
        await readText(await posts[1]!.response)
      }
      return { sent, answer, cancel, hangUp }
    }

    const call = async (...args: Parameters<typeof open>) =>
      within(`the answer of ${args[0]}`, (await open(...args)).answer())

    /** Starts a call, and resolves once the server has it. */
    async function begin(name: string) {
      let hasBegun = false
      const answer = (await open(name, {}, () => (hasBegun = true))).answer().catch((error) => error)
      await eventually(`progress of ${name}`, () => hasBegun)
      return { answer: () => within(`the answer of ${name}`, answer) }
    }
    return { post, open, call, begin }
  }

  /** Alice and Bob may call every tool, and Eve is unknown. Without a `server`, the settings must have `servers`. */
  async function startGateway(settings: object, server?: string[]) {
    const config = `config-${++configs}.json`
    const callers = [{ key: 'alice.pub' }, { key: 'bob.pub' }]
    const configure = (changes = {}) =>
      writeFileSync(
        join(cwd, config),
        JSON.stringify({ key: 'gateway.key', callers, allowedTools: '*', port: 0, ...settings, ...changes }),
      )
    configure()
    const command = [
      process.execPath,
      CLI,
      'gateway',
      '--json',
      '--config',
      config,
      ...(server ? ['--', ...server] : []),
    ]
    const program = start(command, {
      NODE_OPTIONS: `--max-old-space-size=256 --import=${pathToFileURL(fixture('report-memory.mjs'))}`,
    })
    const url: string = JSON.parse(await program.line('the gateway listened')).url
    const residentMib = () => Number(statusOf(program.child.pid!, 'VmRSS')) / 1024
    /** What is left after a collection. */
    async function heldMib() {
      program.output.lines.length = 0
      program.child.kill('SIGUSR2')
      const line = await program.line('a reading of memory', (line) => line.startsWith('held '))
      return Math.round((Number(line.slice(5)) / MIB) * 10) / 10
    }
    const log = (): any[] => program.output.stderr.match(/^\{.*\}$/gm)?.map((line) => JSON.parse(line)) ?? []
    const logged = (words: string) =>
      eventually(words, () => log().find((entry) => JSON.stringify(entry).includes(words)))

    /** Changes the file that it started with, sends SIGHUP, and gives the log's entry on the outcome. */
    function reload(changes?: object) {
      const outcomes = () => log().filter(({ event }) => event.startsWith('reload'))
      const before = outcomes().length
      configure(changes)
      program.child.kill('SIGHUP')
      return eventually('the reload', () => outcomes()[before])
    }
    async function page(path: string) {
      const response = await fetch(new URL(path, url))
      return `${response.status} ${await response.text()}`
    }
    return {
      ...program,
      url,
      config,
      log,
      logged,
      reload,
      page,
      residentMib,
      heldMib,
      caller: (name = 'alice') => httpCaller(url, name),
      connect: (name?: string, ...args: string[]) => connectCommand(url, name, ...args),
    }
  }

  const run = (...args: string[]) => runCli(args, { cwd })

  return { cwd, remove, run, start, senderOf, urlServer, lineClient, sdkClient, connectCommand, startGateway }
}

/** The messages in a body of server-sent events or of JSON. */
export async function* carriersIn(response: IncomingMessage): AsyncGenerator<any> {
  if (!response.headers['content-type']?.includes('text/event-stream'))
    return yield JSON.parse(await readText(response))
  let partial = ''
  for await (const chunk of response.setEncoding('utf8')) {
    const lines = chunk.split('\n')
    lines[0] = partial + lines[0]
    partial = lines.pop()
    for (const line of lines) if (line.startsWith('data:')) yield JSON.parse(line.slice(5))
  }
}
