import { type ChildProcess, execFileSync, fork, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { JSONRPCMessage, Transport } from '@modelcontextprotocol/client'
import { type Algorithm, backend, createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { signedTransport } from 'sealwire/mcp'
import { nodeCrypto } from 'sealwire/node'
import type { Comparison, Contender } from '../comparison.js'
import { type RunningGateway, underLoad } from '../gateway/load.js'

const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url))
const CLI = fileURLToPath(new URL('cli/main.js', import.meta.resolve('sealwire')))
const ECHO_SERVER = [
  process.execPath,
  '--import',
  import.meta.resolve('tsx'),
  pathOf('../mcp-server.ts'),
  'wasm',
]

/** Waits until a child is ready, and gives what it said and the function that ends it. */
async function supervise<T>(child: ChildProcess, ready: Promise<T[]>): Promise<[T, () => Promise<void>]> {
  const kill = (): boolean => child.kill()
  process.on('exit', kill)
  const exited = once(child, 'exit')
  const [said] = await Promise.race([ready, exited.then(() => [])])
  if (said === undefined) throw new Error(`It did not start: ${child.spawnargs.join(' ')}`)
  async function stop(): Promise<void> {
    process.off('exit', kill)
    kill()
    await exited
  }
  return [said, stop]
}

async function startPeer(script: string, args: string[]): Promise<RunningGateway> {
  const child = fork(pathOf(`../../node_modules/${script}`), args, {
    execArgv: ['--import', import.meta.resolve('../gateway/loopback.mjs')],
    // supergateway exits when its input ends.
    stdio: ['pipe', 'ignore', 'inherit', 'ipc'],
  })
  const [{ address, port }, stop] = await supervise<AddressInfo>(child, once(child, 'message'))
  return { url: new URL(`http://${address}:${port}/mcp`), wrap: (message) => message, stop }
}

function signerFor(keyFile: string): RunningGateway['wrap'] {
  const sender = createSender({
    id: 'client',
    key: JSON.parse(readFileSync(keyFile, 'utf8')),
    crypto: nodeCrypto,
  })
  const receiver = createReceiver({ id: 'client', keys: [], replayCache: createMemoryReplayStore() })
  // A transport for each message, since one would count every request as open for ever.
  return (message) =>
    new Promise((resolve, reject) => {
      const wire: Transport = {
        async start() {},
        async close() {},
        send: async (carrier) => resolve(carrier),
      }
      signedTransport(wire, { sender, receiver, peer: 'gateway' })
        .send(message as JSONRPCMessage)
        .catch(reject)
    })
}

async function startSealwire(alg: Algorithm, isAudited: boolean): Promise<RunningGateway> {
  const cwd = mkdtempSync(join(tmpdir(), 'sealwire-bench-'))
  for (const args of [['--alg', alg, 'gateway'], ['--alg', alg, 'client'], ['auditor']])
    execFileSync(process.execPath, [CLI, 'keygen', ...args], { cwd })
  const settings = {
    key: 'gateway.key',
    callers: [{ key: alg === 'HS256' ? 'client.key' : 'client.pub' }],
    allowedTools: ['echo'],
    port: 0,
    audit: isAudited ? { file: 'audit.jsonl', key: 'auditor.key' } : undefined,
  }
  writeFileSync(join(cwd, 'gateway.json'), JSON.stringify(settings))

  // The command has no option for the backend.
  const preload = `import { useBackend } from '${import.meta.resolve('sealwire')}'; useBackend('${backend()}')`
  const flag = `--import=data:text/javascript,${encodeURIComponent(preload)}`
  const args = [flag, CLI, 'gateway', '--json', '--config', 'gateway.json', '--', ...ECHO_SERVER]
  const child = spawn(process.execPath, args, { cwd, stdio: ['ignore', 'pipe', 'inherit'] })
  const [line, stop] = await supervise<Buffer>(child, once(child.stdout, 'data'))
  const { url } = JSON.parse(String(line)) as { url: string }
  return {
    url: new URL(url),
    wrap: signerFor(join(cwd, 'client.key')),
    stop: () => stop().then(() => rmSync(cwd, { recursive: true })),
  }
}

const MCP_PROXY = '--server stream --no-eventStore --no-modern --host 127.0.0.1'.split(' ')
const SUPERGATEWAY = '--stateful --logLevel none --outputTransport streamableHttp'.split(' ')
const shellCommand = ECHO_SERVER.map((word) => `"${word}"`).join(' ')

const peers = {
  'mcp-proxy, unsigned': underLoad(() =>
    startPeer('mcp-proxy/dist/bin/mcp-proxy.mjs', [...MCP_PROXY, '--', ...ECHO_SERVER]),
  ),
  'supergateway, unsigned': underLoad(() =>
    startPeer('supergateway/dist/index.js', [...SUPERGATEWAY, '--stdio', shellCommand]),
  ),
}

const ours = (alg: Algorithm, isAudited = false): Contender => underLoad(() => startSealwire(alg, isAudited))

const comparisons: Comparison[] = [
  { work: 'MCP gateway on SQLite, HS256, 32 calls in flight', ours: ours('HS256'), peers, target: 2 },
  {
    work: 'MCP gateway on SQLite, HS256 and the audit log, 32 calls in flight',
    ours: ours('HS256', true),
    peers,
    target: 0.9,
  },
  { work: 'MCP gateway on SQLite, Ed25519, 32 calls in flight', ours: ours('ED25519'), peers, target: 0.85 },
]

export default comparisons
