import { crc32c as nativeCrc32c } from '@node-rs/crc32'
import { Encoder } from 'cbor-x'
import { Packr } from 'msgpackr'
import stringify from 'safe-stable-stringify'
import { AgentMessage, type MessageCodec, defineMessage } from 'sealwire/frame'
import type { Comparison, Contender } from '../comparison.js'
import { check, eachOf, flatten } from '../jobs.js'
import { seededRandom, sentence } from '../messages.js'

const COUNT = 1000
const NAMES = ['planner', 'web_search', 'assistant', 'orchestrator']

/** Each encodes to 100 bytes as an AgentMessage. */
function messages(): AgentMessage[] {
  const random = seededRandom(100)
  return Array.from({ length: COUNT }, (_, index) => {
    const name = NAMES[index % NAMES.length]!
    const content = flatten(sentence(random, 40).slice(0, 81 - name.length))
    return { id: 2n ** 60n + BigInt(index), role: index % 4, tokenCount: index * 7, name, content }
  })
}

interface Peer {
  encode(message: AgentMessage): Buffer
  decode(bytes: Buffer): unknown
}

// Shared structures keep the field names off the wire, as a schema does.
const PEERS: Record<string, () => Peer> = {
  msgpackr: () => new Packr({ useRecords: true, structures: [] }),
  'cbor-x': () => new Encoder({ useRecords: true, structures: [] }),
}
const json = (): Peer => ({
  encode: (message) => Buffer.from(JSON.stringify({ ...message, id: `${message.id}` })),
  decode: (bytes) => JSON.parse(bytes.toString()),
})

/** JSON gives an id back as text. */
const spell = (value: unknown): string | undefined =>
  stringify(value, (_, part) => (typeof part === 'bigint' ? `${part}` : part))
const isSame = (left: unknown, right: unknown): boolean => spell(left) === spell(right)

type Verb = 'encode' | 'decode'

function peerJob(verb: Verb, create: () => Peer, withCrc: boolean): Contender {
  const peer = create()
  for (const message of messages()) check(isSame(peer.decode(Buffer.from(peer.encode(message))), message))
  if (verb === 'encode') {
    return eachOf(() => ({
      inputs: messages(),
      operation: withCrc
        ? (message) => nativeCrc32c(peer.encode(message)) >= 0
        : (message) => peer.encode(message),
    }))
  }
  return eachOf(() => ({
    inputs: messages()
      .map((message) => Buffer.from(peer.encode(message)))
      .map((bytes) => ({ bytes, crc: nativeCrc32c(bytes) })),
    operation: ({ bytes, crc }) => (!withCrc || nativeCrc32c(bytes) === crc) && peer.decode(bytes),
  }))
}

const peerJobs = (verb: Verb, withCrc: boolean): Record<string, Contender> =>
  Object.fromEntries(
    Object.entries(PEERS).map(([name, create]) => [
      withCrc ? `${name} + CRC` : name,
      peerJob(verb, create, withCrc),
    ]),
  )

function ourJob(
  verb: Verb,
  codec: MessageCodec<AgentMessage>,
  perCall: number,
  target?: Uint8Array,
): Contender {
  const groups = (): AgentMessage[][] =>
    perCall === 1 ? messages().map((message) => [message]) : [messages()]
  for (const group of groups()) check(isSame(codec.decodeFrames(codec.encodeFrames(1, group, target)), group))
  return verb === 'encode'
    ? eachOf(() => ({
        inputs: groups(),
        operations: perCall,
        operation: (group) => codec.encodeFrames(1, group, target),
      }))
    : eachOf(() => ({
        inputs: groups().map((group) => codec.encodeFrames(1, group)),
        operations: perCall,
        operation: (frames) => codec.decodeFrames(frames).length === perCall,
      }))
}

const CODECS = {
  AgentMessage,
  defineMessage: defineMessage({ id: 'u64', role: 'u8', tokenCount: 'u32', name: 'str', content: 'str' }),
}

export default Object.entries(CODECS).flatMap(([name, codec]) =>
  (['decode', 'encode'] as const).flatMap((verb): Comparison[] => [
    {
      work: `${name} ${verb}Frames, 1,000 × 100 B, per message`,
      ours: ourJob(verb, codec, COUNT),
      peers: peerJobs(verb, true),
      context: name === 'AgentMessage' ? { ...peerJobs(verb, false), JSON: peerJob(verb, json, false) } : {},
      target: 2,
    },
    {
      work: `${name} ${verb}Frames, one 100 B message a call`,
      ours: ourJob(verb, codec, 1),
      peers: peerJobs(verb, true),
      context:
        verb === 'encode'
          ? { "ours into the caller's buffer": ourJob(verb, codec, 1, new Uint8Array(256)) }
          : {},
      target: 1,
    },
  ]),
) satisfies Comparison[]
