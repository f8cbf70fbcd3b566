import { StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio'
import { LARGEST_MESSAGE_BYTES } from '../../internal/limits.js'
import { signedTransport } from '../../mcp/index.js'
import { createReceiver } from '../../messaging/receiver.js'
import { createSender } from '../../messaging/sender.js'
import { nodeCrypto } from '../../platform/node/node-crypto.js'
import { createMemoryReplayStore } from '../../replay/memory-store.js'
import { UsageError, defineCommand } from '../command.js'
import { bridge } from '../gateway/bridge.js'
import { ownerOf } from '../gateway/parties.js'
import { KEY_OPTIONS, keySourceOf, loadSigningKey, loadVerificationKey } from '../keys.js'
import { warn } from '../terminal.js'

const PEER_KEY_VARIABLE = 'SEALWIRE_PEER_KEY'

function gatewayUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (!url || !['http:', 'https:'].includes(url.protocol) || url.username || url.password)
    throw new UsageError('URL must be like http://127.0.0.1:8080/mcp, with no user name or password')
  return url
}

export default defineCommand({
  usage: '[options] URL',
  details:
    "An MCP client runs this as its stdio server. It signs the client's messages, sends them to the\n" +
    'gateway at URL, and passes back only what the gateway has signed.',
  example: 'sealwire connect --key planner.key --peer-key gateway.pub http://127.0.0.1:8080/mcp',
  operands: [1, 1],
  options: {
    ...KEY_OPTIONS,
    id: { value: 'ID', help: "This caller's id (default: the key file's)" },
    'peer-key': {
      value: 'FILE',
      help: `The gateway's public key (default: the text of $${PEER_KEY_VARIABLE})`,
    },
    'peer-alg': KEY_OPTIONS.alg,
    'peer-key-id': KEY_OPTIONS['key-id'],
    peer: { value: 'ID', help: "The gateway's id (default: its key file's)" },
  },
  async run(options, [address]) {
    const url = gatewayUrl(address!)
    const key = await loadSigningKey(keySourceOf(options))
    const peerKey = await loadVerificationKey({
      file: options['peer-key'],
      env: PEER_KEY_VARIABLE,
      alg: options['peer-alg'],
      keyId: options['peer-key-id'],
    })
    const id = ownerOf(key, options.id, '--id')
    const peer = ownerOf(peerKey, options.peer, '--peer')
    if (id === peer)
      throw new UsageError("The gateway's id is the same as this caller's: give it with --peer")
    const gateway = signedTransport(new StreamableHTTPClientTransport(url), {
      peer,
      sender: createSender({ id, key, crypto: nodeCrypto }),
      receiver: createReceiver({
        id,
        keys: [{ ...peerKey, sender: peer }],
        // Enough here: a response is bound to a request of this very process.
        replayCache: createMemoryReplayStore(),
        maxBytes: LARGEST_MESSAGE_BYTES,
        crypto: nodeCrypto,
      }),
    })
    await bridge(new StdioServerTransport(), gateway, (error) =>
      warn(`sealwire connect: ${(error as Error).message}`),
    )
  },
})
