import {
  type Algorithm,
  type Format,
  type Receiver,
  type ReceiverOptions,
  type Sender,
  type SenderOptions,
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateKeyPair,
  generateSecret,
} from '../index.js'
import { optionChecker } from '../internal/option-names.js'
import { invalidArgument, isRecord, requireId } from '../internal/options.js'
import { type TestClock, createTestClock } from './clock.js'

/** What `createTestPair` takes. */
export interface TestPairOptions<F extends Format = Format> {
  /** The algorithm of both keys. Default `'HS256'`. */
  alg?: Algorithm
  /** Default `'client'`. */
  clientId?: string
  /** Default `'server'`. */
  serverId?: string
  /** Default: a new one. Pass one to share it between pairs, or to start at a fixed time. */
  clock?: TestClock
  /** For both senders, such as `format` or `ttlMs`. */
  senderOptions?: Partial<Omit<SenderOptions<F>, 'id' | 'key'>>
  /** For both receivers, such as `telemetry`. Without a `replayCache`, each gets a memory store of its own. */
  receiverOptions?: Partial<Omit<ReceiverOptions, 'id' | 'keys'>>
}

/** One side of a conversation. Spread it into the options of a transport. */
export interface TestParty<F extends Format = Format> {
  readonly id: string
  readonly sender: Sender<F>
  readonly receiver: Receiver
}

/** A test party's key. Fits both a sender's `key` and an entry of a receiver's `keys`. */
export type TestKey = { sender: string; keyId: string } & (
  { alg: 'HS256'; secret: string } | { alg: 'ED25519'; publicKey: string; privateKey: string }
)

/** A client and a server that trust each other, and their clock. */
export interface TestPair<F extends Format = Format> {
  readonly client: TestParty<F>
  readonly server: TestParty<F>
  /** The clock of both senders and both receivers. */
  readonly clock: TestClock
  /** The key that each side signs with, for code that makes its own senders and receivers. */
  readonly keys: { readonly client: TestKey; readonly server: TestKey }
}

const checkOptionNames = /* @__PURE__ */ optionChecker<TestPairOptions>({
  alg: ['algorithm', 'algo'],
  clientId: ['client'],
  serverId: ['server'],
  clock: ['now', 'nowMs'],
  senderOptions: ['sender', 'format', 'ttlMs'],
  receiverOptions: ['receiver', 'replayCache', 'telemetry', 'policy'],
})

async function generateKey(sender: string, alg: Algorithm): Promise<TestKey> {
  const label = { sender, keyId: 'k1' }
  if (alg === 'HS256') return { ...label, alg, secret: generateSecret() }
  if (alg === 'ED25519') return { ...label, alg, ...(await generateKeyPair()) }
  throw invalidArgument("alg must be 'HS256' or 'ED25519'")
}

/**
 * Makes two parties that trust only each other, with fresh random keys.
 *
 * @example
 * ```ts
 * import { createTestPair } from 'sealwire/testing'
 *
 * const { client, server, clock } = await createTestPair()
 * const wire = await client.sender.sign({ recipient: server.id, intent: 'PING', content: '' })
 * clock.advance(61_000)
 * await server.receiver.receive(wire) // { ok: false, code: 'expired', ... }
 * ```
 */
export async function createTestPair<F extends Format = 'binary'>(
  options: TestPairOptions<F> = {},
): Promise<TestPair<F>> {
  checkOptionNames(options)
  const { alg = 'HS256', clientId = 'client', serverId = 'server', clock = createTestClock() } = options
  if (requireId('clientId', clientId) === requireId('serverId', serverId))
    throw invalidArgument('clientId and serverId must differ: a receiver refuses its own messages')
  if (typeof clock?.now !== 'function') throw invalidArgument('clock must come from createTestClock()')
  for (const name of ['senderOptions', 'receiverOptions'] as const)
    if (!isRecord(options[name] ?? {})) throw invalidArgument(`${name} must be an object`)

  const party = (key: TestKey, peerKey: TestKey): TestParty<F> => ({
    id: key.sender,
    sender: createSender({ now: clock.now, ...options.senderOptions, id: key.sender, key }),
    receiver: createReceiver({
      now: clock.now,
      ...options.receiverOptions,
      replayCache: options.receiverOptions?.replayCache ?? createMemoryReplayStore(),
      id: key.sender,
      keys: [peerKey],
    }),
  })
  const keys = { client: await generateKey(clientId, alg), server: await generateKey(serverId, alg) }
  return { client: party(keys.client, keys.server), server: party(keys.server, keys.client), clock, keys }
}
