import { type FetchHandler, type ListenOptions, serveFetch } from '../../gateway/index.js'
import { readTextFile } from '../../internal/node-files.js'
import { createSqliteVaultStorage, nodeCrypto } from '../../platform/node/index.js'
import { isLoopback } from '../../protocols/vault/index.js'
import { UsageError, defineCommand, integerOption, withFlagName } from '../command.js'
import { shutdownSignal } from '../signals.js'
import { print, warn } from '../terminal.js'

async function readTls(
  certFile: string | undefined,
  keyFile: string | undefined,
): Promise<ListenOptions['tls']> {
  if (certFile === undefined && keyFile === undefined) return undefined
  if (certFile === undefined || keyFile === undefined)
    throw new UsageError('--tls-cert and --tls-key go together')
  const [cert, key] = await Promise.all([
    readTextFile(certFile),
    readTextFile(keyFile, { label: 'the TLS key' }),
  ])
  return { cert, key }
}

/** A proxy appends the address that it saw to the header. The client could have written the earlier entries. */
function clientAddress(header: string | undefined): (...call: Parameters<FetchHandler>) => string {
  return (request, { remoteAddress }) =>
    (header && request.headers.get(header)?.split(',').at(-1)!.trim()) || String(remoteAddress)
}

async function serveUntilSignal(handler: FetchHandler, options: ListenOptions): Promise<void> {
  const listener = await withFlagName('tls', '--tls-cert and --tls-key', () => serveFetch(handler, options))
  const stopped = shutdownSignal()
  if (!options.tls && !isLoopback(options.host))
    warn(
      'Clients refuse plain http beyond loopback: put a TLS proxy in front, or give --tls-cert and --tls-key',
    )
  print(`Listening on ${listener.origin}`)
  await stopped
  await listener.close()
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
    // Loaded here, because the members' commands do not need the server.
    const { createVaultServer, requireMemberId } = await import('../../protocols/vault/server/index.js')
    const creators = options.creator.map((id) => requireMemberId('--creator', id))
    const tls = await readTls(options['tls-cert'], options['tls-key'])
    const storage = createSqliteVaultStorage(options.db)
    try {
      const vault = createVaultServer({
        storage,
        crypto: nodeCrypto,
        mayCreate: (id) => creators.length === 0 || creators.includes(id),
        clientAddress: clientAddress(header),
        onError: (error) => warn(`sealwire vault serve: ${String(error)}`),
      })
      await serveUntilSignal((request, connection) => vault.fetch(request, connection), {
        host: options.host,
        port,
        tls,
        overrideGlobalObjects: true,
      })
    } finally {
      storage.close()
    }
  },
})
