import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { StdioClientTransport as StdioTransportV1 } from '@modelcontextprotocol/sdk/client/stdio.js'
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { afterAll, beforeAll, onTestFinished } from 'vitest'
import { CLI, runCli, startCli } from '../support/cli.js'
import { temporaryFolder } from '../support/programs.js'
import { CLIENTS, endpoint } from '../mcp/support.js'

export const serverCommand = (kind: string) => [
  process.execPath,
  join(import.meta.dirname, '../mcp/fixtures/server.mjs'),
  kind,
]

/** Connects an SDK client to a `sealwire` command, for the length of one test. */
export async function clientOf(line: keyof typeof CLIENTS, args: string[], options: object = {}) {
  const Transport = line === 'version 1' ? StdioTransportV1 : StdioClientTransport
  const client = CLIENTS[line]()
  onTestFinished(() => client.close())
  await client.connect(
    new Transport({ command: process.execPath, args: [CLI, ...args], stderr: 'ignore', ...options }),
  )
  return client
}

/** A folder with keys for gateway, alice, bob and eve. Configurations know alice and bob. */
export function useWorkspace() {
  const folder = temporaryFolder()
  const cwd = folder.path
  let configs = 0
  beforeAll(() =>
    Promise.all(['gateway', 'alice', 'bob', 'eve'].map((name) => runCli(['keygen', name], { cwd }))),
  )
  afterAll(folder.remove)
  const read = (name: string) => JSON.parse(readFileSync(join(cwd, name), 'utf8'))

  function configure(settings: object = {}) {
    const path = join(cwd, `config-${++configs}.json`)
    const callers = [{ key: 'alice.pub' }, { key: 'bob.pub', allowedTools: ['echo'] }]
    const allowedTools = ['echo', 'count', 'environment', 'pid', 'slow', 'wait', 'cancelled', 'die']
    writeFileSync(path, JSON.stringify({ key: 'gateway.key', callers, allowedTools, port: 0, ...settings }))
    return path
  }

  async function startGateway(config: string, kind = 'v2', env = {}) {
    const child = startCli(['gateway', '--json', '--config', config, '--', ...serverCommand(kind)], { env })
    const output = { stdout: '', stderr: '' }
    for (const name of ['stdout', 'stderr'] as const)
      child[name].on('data', (chunk) => (output[name] += chunk))
    const exited = once(child, 'close')
    const stop = async (signal: NodeJS.Signals = 'SIGTERM') => (child.kill(signal), (await exited)[0])
    onTestFinished(() => stop())
    await Promise.race([once(child.stdout, 'data'), exited])
    if (output.stdout === '') throw new Error(output.stderr)
    const { url } = JSON.parse(output.stdout)
    const connect = (name: string, line: keyof typeof CLIENTS = 'version 2') =>
      clientOf(line, ['connect', '--key', `${name}.key`, '--peer-key', 'gateway.pub', url], { cwd })
    const post = async (body: unknown) =>
      (await fetch(url, { method: 'POST', body: JSON.stringify(body) })).text()
    return { url: url as string, output, exited, stop, connect, post }
  }

  const signAs = (id: string, message: object) =>
    endpoint(id, 'gateway', {
      sender: createSender({ id, key: read(`${id}.key`) }),
      receiver: createReceiver({ id, keys: [], replayCache: createMemoryReplayStore() }),
    }).sign(message)

  return { cwd, read, configure, startGateway, signAs }
}
