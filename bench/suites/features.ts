// What each feature costs, as a round trip in one process, beside the plainer call that it builds on.
import {
  type Receiver,
  type ReceiverOptions,
  type Sender,
  type SenderOptions,
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateKeyPair,
} from 'sealwire'
import * as upstream from 'sealwire/7h3'
import { decryptWith, encryptTo, generateEncryptionKeyPair } from 'sealwire/encryption'
import { type RequestData, signHeaders, verifyRequest } from 'sealwire/http'
import { createKeyring } from 'sealwire/keys'
import { nodeCrypto } from 'sealwire/node'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { rfc9421, serveKeyDirectory, webBotAuth } from 'sealwire/rfc9421'
import type { Comparison, Contender } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'
import { HMAC_KEY } from '../envelopes/shared.js'
import { makeGrant, senderOf, service } from '../http/grants.js'
import { countFor, inFlight } from '../jobs.js'
import { sizeLabel } from '../messages.js'

interface Party {
  sender: Sender
  receiver: Receiver
}
/** Gives whether the content arrived. */
type Trip = (content: string) => Promise<boolean>
type Way = () => Trip | Promise<Trip>
type Key = SenderOptions['key'] & Extract<ReceiverOptions['keys'], readonly unknown[]>[number]

const ORIGIN = 'https://api.example'
const AGENT = 'https://agent.example'
const ED25519_KEY = { alg: 'ED25519', keyId: 'k1', ...(await generateKeyPair()) } as const
const { publicKey, privateKey } = await generateEncryptionKeyPair()

function parties(
  key: Omit<Key, 'sender'>,
  sending: Partial<SenderOptions> = {},
  receiving: Partial<ReceiverOptions> = {},
): Record<'client' | 'api', Party> {
  const party = (id: string, sender: string): Party => ({
    sender: createSender({ id, key: key as Key, crypto: nodeCrypto, ...sending }),
    receiver: createReceiver({
      id,
      keys: [{ ...(key as Key), sender }],
      replayCache: createMemoryReplayStore(),
      crypto: nodeCrypto,
      ...receiving,
    }),
  })
  return { client: party('client', 'api'), api: party('api', 'client') }
}

type Parties = ReturnType<typeof parties>

const hs256 = (): Parties => parties(HMAC_KEY)
const ed25519 = (): Parties => parties(ED25519_KEY)
const withPolicy = (): Parties =>
  parties(HMAC_KEY, {}, { policy: ({ header }) => header.sender === 'client' })
const encrypted = (): Parties =>
  parties(HMAC_KEY, { encryption: encryptTo({ api: publicKey }) }, { encryption: decryptWith([privateKey]) })

const message =
  ({ client, api }: Parties): Trip =>
  async (content) => {
    const result = await api.receiver.receive(
      await client.sender.sign({ recipient: 'api', intent: 'TASK', content }),
    )
    return result.ok && result.envelope.body.content === content
  }

const batch =
  ({ client, api }: Parties): Trip =>
  async (content) => {
    const wire = await client.sender.signBatch(Array(8).fill({ intent: 'TASK', content }), {
      recipient: 'api',
    })
    return (await api.receiver.receiveBatch(wire)).every(({ ok }) => ok)
  }

function job({ client, api }: Parties): Trip {
  const consume = createQueueConsumer(api.receiver, { onMessage() {}, onDeadLetter() {} })
  return async (content) =>
    (await consume(await signQueueMessage(client.sender, { recipient: 'api', content }))).status === 'handled'
}

const upstreamJob =
  ({ client, api }: Parties): Trip =>
  async (content) => {
    const text = await upstream.signQueueMessage(content, { sender: client.sender, recipient: 'api' })
    return (await upstream.verifyQueueMessage(text, api)).ok
  }

const upstreamResponse =
  ({ client, api }: Parties): Trip =>
  async (body) => {
    const options = { sender: api.sender, recipient: 'client', maxHeaderBytes: 2 ** 17 }
    const { headers } = await upstream.signResponse(body, options)
    return (await upstream.verifyResponse(body, headers, { ...client, peer: 'api' })).ok
  }

function upstreamCall({ client, api }: Parties): Trip {
  const handle = upstream.wrapMcpServer(
    ({ id = null, params }) => ({ jsonrpc: '2.0', id, result: params }),
    api,
  )
  const call = upstream.wrapMcpClient(handle, { ...client, peerAgentId: 'api' })
  return async (text) => 'result' in (await call({ jsonrpc: '2.0', id: 1, method: 'echo', params: { text } }))
}

function messageAndReply({ client, api }: Parties): Trip {
  const there = message({ client, api })
  return async (content) =>
    (await there(content)) &&
    (await client.receiver.receive(await api.sender.sign({ recipient: 'client', intent: 'RESULT', content })))
      .ok
}

const request =
  (
    { client, api }: { client: Pick<Party, 'sender'>; api: Pick<Party, 'receiver'> },
    signing: Parameters<typeof signHeaders>[2] = { recipient: 'api' },
    verifying: Parameters<typeof verifyRequest>[2] = {},
  ): Trip =>
  async (body) => {
    const data: RequestData = { method: 'POST', url: `${ORIGIN}/calls`, body: Buffer.from(body) }
    const headers = await signHeaders(client.sender, data, signing)
    return (await verifyRequest(api.receiver, { ...data, headers }, verifying)).ok
  }

function standardRequest(): Trip {
  const scheme = rfc9421({ origin: ORIGIN })
  return request(hs256(), { scheme }, { schemes: [scheme] })
}

async function botRequest(): Promise<Trip> {
  const keyring = createKeyring()
  await keyring.rotate('client')
  const directory = serveKeyDirectory(keyring, { sender: 'client', agent: AGENT })
  const site = webBotAuth({ agents: [AGENT], origin: ORIGIN, fetch: (url) => directory(new Request(url)) })
  const client = { sender: createSender({ id: 'client', key: keyring, crypto: nodeCrypto }) }
  return request({ ...ed25519(), client }, { scheme: webBotAuth({ agent: AGENT }) }, { schemes: [site] })
}

function grantedRequest(): Trip {
  const { receiver, ...verifying } = service(true)
  const sides = { client: { sender: senderOf('client') }, api: { receiver } }
  return async (body) => request(sides, { recipient: 'api', grant: await makeGrant() }, verifying)(body)
}

const timing =
  (way: Way, bytes: number): Contender =>
  async () => {
    const [contents, trip] = [eventsOfSize(countFor(bytes, 128), bytes), await way()]
    return { operations: contents.length, run: () => inFlight(1, contents, trip) }
  }

const FEATURES: [work: string, ours: Way, plainer: string, theirs: Way][] = [
  ['a message under a policy, HS256', () => message(withPolicy()), 'no policy', () => message(hs256())],
  ['an encrypted queue job, HS256', () => job(encrypted()), 'not encrypted', () => job(hs256())],
  ['an encrypted batch of 8, HS256', () => batch(encrypted()), 'not encrypted', () => batch(hs256())],
  ["7h3's queue message, ED25519", () => upstreamJob(ed25519()), 'a message', () => message(ed25519())],
  ["7h3's response, ED25519", () => upstreamResponse(ed25519()), 'a message', () => message(ed25519())],
  ["7h3's MCP call, HS256", () => upstreamCall(hs256()), 'two messages', () => messageAndReply(hs256())],
  ['an RFC 9421 request, HS256', standardRequest, 'an envelope', () => request(hs256())],
  ['a Web Bot Auth request, ED25519', botRequest, 'an envelope', () => request(ed25519())],
  ['a request with a new grant of two tokens, ED25519', grantedRequest, 'no grant', () => request(ed25519())],
]

export default FEATURES.flatMap(([work, ours, plainer, theirs]) =>
  [256, 65_536].map((bytes) => ({
    work: `Round trip of ${work}, ${sizeLabel(bytes)}`,
    ours: timing(ours, bytes),
    peers: { [plainer]: timing(theirs, bytes) },
  })),
) satisfies Comparison[]
