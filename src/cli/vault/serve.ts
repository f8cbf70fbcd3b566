import { once } from 'node:events'
import { type Server, createServer } from 'node:http'
import { createServer as createTlsServer } from 'node:https'
import { type HttpBindings, getRequestListener } from '@hono/node-server'
import { invalidArgument } from '../../internal/options.js'
import { nodeCrypto } from '../../platform/node/node-crypto.js'
import { createSqliteVaultStorage } from '../../platform/node/sqlite-vault-storage.js'
import { isLoopback } from '../../protocols/vault/http.js'
import { parseShape } from '../../protocols/vault/parse.js'
import { createVaultServer } from '../../protocols/vault/server/server.js'
import { memberId } from '../../protocols/vault/shapes.js'
import { UsageError, defineCommand, integerOption } from '../command.js'
import { readTextFile } from '../files.js'
import { listenOn } from '../listen.js'
import { shutdownSignal } from '../signals.js'
import { print, warn } from '../terminal.js'

const GRACE_MS = 5000

async function createListener(certFile: string | undefined, keyFile: string | undefined): Promise<Server> {
  if (certFile === undefined && keyFile === undefined) return createServer()
  if (certFile === undefined || keyFile === undefined)
    throw new UsageError('--tls-cert and --tls-key go together')
  const [cert, key] = await Promise.all([
    readTextFile(certFile),
    readTextFile(keyFile, { label: 'the TLS key' }),
  ])
  try {
    return createTlsServer({ cert, key })
  } catch (error) {
    throw invalidArgument(
      `--tls-cert and --tls-key must be a matching pair in PEM: ${(error as Error).message}`,
    )
  }
}

/** A proxy appends the address that it saw, so only the last entry of its header is its own word. */
function clientAddress(header: string | undefined): (request: Request, env: HttpBindings) => string {
  return (request, { incoming }) =>
    (header && request.headers.get(header)?.split(',').at(-1)!.trim()) ||
    String(incoming.socket.remoteAddress)
}

async function serveUntilSignal(listener: Server, host: string, port: number, scheme: string): Promise<void> {
  const address = await listenOn(listener, host, port)
  const stopped = shutdownSignal()
  if (scheme === 'http' && !isLoopback(host))
    warn(
      'Clients refuse plain http beyond loopback: put a TLS proxy in front, or give --tls-cert and --tls-key',
    )
  print(`Listening on ${scheme}://${address}`)
  await stopped
  setTimeout(() => listener.closeAllConnections(), GRACE_MS).unref()
  await once(listener.close(), 'close')
}

export const serve = defineCommand({
  summary: 'Run a vault server',
  usage: '--db FILE [options]',
  details: 'It stores ciphertext and public keys in SQLite, and answers a write only once that is on disk.',
  example: 'sealwire vault serve --port 8787 --db vault.db',
  options: {
    db: { value: 'FILE', required: true, help: 'The database, created if it is missing' },
    port: { value: 'N', default: '8787', help: 'The port; 0 takes a free one' },
    host: { value: 'ADDRESS', default: '127.0.0.1', help: 'The address to listen on' },
    creator: {
      value: 'MEMBER_ID',
      multiple: true,
      help: 'Only these may create repositories; repeat for each',
    },
    'tls-cert': { value: 'FILE', help: 'Serve https with this PEM certificate chain' },
    'tls-key': { value: 'FILE', help: "The certificate's private key" },
    'address-header': { value: 'NAME', help: "Behind a proxy, its header with the caller's address" },
  },
  async run(options) {
    const port = integerOption('port', options.port, 0, 65_535)
    const header = options['address-header']
    if (options.host.trim() === '') throw new UsageError('--host is empty, which would mean every address')
    if (header !== undefined && !/^[\w-]+$/.test(header))
      throw new UsageError('--address-header takes a header name')
    const creators = options.creator.map((id) => parseShape(memberId, id, '--creator', 'invalid_argument'))
    const listener = await createListener(options['tls-cert'], options['tls-key'])
    const storage = createSqliteVaultStorage(options.db)
    try {
      const vault = createVaultServer({
        storage,
        crypto: nodeCrypto,
        mayCreate: (id) => creators.length === 0 || creators.includes(id),
        clientAddress: clientAddress(header),
        onError: (error) => warn(`sealwire vault serve: ${String(error)}`),
      })
      const handle = getRequestListener((request, env) => vault.fetch(request, env as HttpBindings))
      listener.on('request', (request, response) => void handle(request, response))
      await serveUntilSignal(listener, options.host, port, options['tls-cert'] ? 'https' : 'http')
    } finally {
      storage.close()
    }
  },
})
