import type { Comparison, Contender } from '../comparison.js'
import { type RunningServer, startChild, startServer } from '../http/load.js'
import type { ProxyKind } from '../http/proxy-server.js'
import { underLoad } from '../http/under-load.js'

/** The proxy, and the unprotected server behind it, each in a process of its own. */
async function startProxied(kind: ProxyKind): Promise<RunningServer> {
  const upstream = await startServer('plain')
  const proxy = await startChild('proxy-server.ts', `${kind} http://127.0.0.1:${upstream.port}`)
  return { port: proxy.port, stop: () => [proxy, upstream].forEach(({ stop }) => stop()) }
}

const proxied = (kind: ProxyKind, bytes = 1024): Contender =>
  underLoad(() => startProxied(kind), kind === 'http-proxy' ? 'jose' : 'sealwire', bytes)

const peers = { 'http-proxy with jose': proxied('http-proxy') }

const comparisons: Comparison[] = [
  { work: 'proxy with a memory store, 1 KiB each way', ours: proxied('memory'), peers, target: 1.5 },
  { work: 'proxy on SQLite, 1 KiB each way', ours: proxied('sqlite'), peers, target: 0.9 },
  {
    work: 'proxy with a memory store, 64 KiB each way',
    ours: proxied('memory', 65_536),
    peers: { 'http-proxy with jose': proxied('http-proxy', 65_536) },
  },
]

export default comparisons
