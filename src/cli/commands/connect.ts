import { connectToGateway } from '../../gateway/index.js'
import type { Algorithm, TrustedKey } from '../../index.js'
import { readTextFile } from '../../internal/node-files.js'
import { invalidArgument } from '../../internal/options.js'
import { loadSigningKey, loadVerificationKey } from '../../platform/node/index.js'
import { UsageError, defineCommand } from '../command.js'
import { KEY_OPTIONS, keySourceOf } from '../options.js'
import { shutdownSignal } from '../signals.js'
import { warn, warnIfRunByHand } from '../terminal.js'

const PEER_KEY_VARIABLE = 'SEALWIRE_PEER_KEY'

function gatewayUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (!url || !['http:', 'https:'].includes(url.protocol) || url.username || url.password)
    throw new UsageError('URL must be like http://127.0.0.1:8080/mcp, with no user name or password')
  return url
}

function missingId(flag: string): never {
  throw invalidArgument(`${flag} is needed, because the key does not name its owner`)
}

export default defineCommand({
  usage: '[options] URL',
  details:
    "An MCP client runs this as its stdio server. It signs the client's messages, sends them to the\n" +
    'gateway at URL, and passes back only what the gateway has signed.\n' +
    "It reads the gateway's keys and the grant again every few seconds, so either file can be replaced.",
  example: 'sealwire connect --key planner.key --peer-key gateway.pub http://127.0.0.1:8080/mcp',
  operands: [1, 1],
  options: {
    ...KEY_OPTIONS,
    id: { value: 'ID', help: "This caller's id (default: the key file's)" },
    'peer-key': {
      value: 'FILE',
      multiple: true,
      help: `The gateway's public key; may be repeated (default: the text of $${PEER_KEY_VARIABLE})`,
    },
    'peer-alg': KEY_OPTIONS.alg,
    'peer-key-id': KEY_OPTIONS['key-id'],
    peer: { value: 'ID', help: "The gateway's id (default: its key file's)" },
    grant: { value: 'FILE', help: "Act under a grant from 'sealwire grant'" },
  },
  async run(options, [address]) {
    const url = gatewayUrl(address!)
    const key = await loadSigningKey(keySourceOf(options))
    const id = options.id ?? key.sender ?? missingId('--id')
    const { 'peer-alg': alg, 'peer-key-id': keyId, grant: grantFile } = options

    async function loadPeerKey(file: string | undefined): Promise<TrustedKey> {
      const loaded = await loadVerificationKey({
        file,
        env: PEER_KEY_VARIABLE,
        alg: alg as Algorithm | undefined,
        keyId,
      })
      const sender = options.peer ?? loaded.sender ?? missingId('--peer')
      if (sender !== id) return { ...loaded, sender }
      throw new UsageError(
        "The gateway's id is the same as this caller's: give the gateway's key as --peer-key, or its id as --peer",
      )
    }
    const files = options['peer-key'].length > 0 ? options['peer-key'] : [undefined]
    const stop = new AbortController()
    void shutdownSignal().then(() => stop.abort())
    warnIfRunByHand()
    await connectToGateway(url, {
      id,
      key,
      peerKey: () => Promise.all(files.map(loadPeerKey)),
      grant: grantFile === undefined ? undefined : () => readTextFile(grantFile),
      signal: stop.signal,
      onError: (error) => warn(`sealwire connect: ${(error as Error).message}`),
    })
  },
})
