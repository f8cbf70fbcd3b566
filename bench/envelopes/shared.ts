// What every contender does with a message: the same fields, a recipient check and a replay check.
import * as sealwire from 'sealwire'
import type { Contender, Job } from '../comparison.js'
import { type DataSet, dataLabel, samples } from '../data/samples.js'
import { check, countFor, flatten, inFlight } from '../jobs.js'

export const SECRET = 'JUbq0dT3vY8kQn5xWc2LsE7hRg4ZpA9mFo6iNt1yBuC'
export const HMAC_KEY = { alg: 'HS256', keyId: 'k1', secret: SECRET } as const
export const TTL_MS = 600_000

export interface Workload {
  label: string
  contents(): string[]
}

export const workload = (set: DataSet, bytes: number, most?: number): Workload => ({
  label: dataLabel(set, bytes),
  contents: () => samples(set, bytes, Math.max(64, countFor(bytes, most))),
})

export type Claims = ReturnType<typeof claimsOf>

export function claimsOf(content: string): {
  v: string
  jti: string
  iat: number
  exp: number
  iss: string
  aud: string
  nonce: string
  intent: string
  content: string
} {
  const iat = Math.floor(Date.now() / 1000)
  const [jti, nonce] = [crypto.randomUUID(), crypto.randomUUID()]
  return {
    v: '7h3/0.1',
    jti,
    iat,
    exp: iat + TTL_MS / 1000,
    iss: 'planner',
    aud: 'worker',
    nonce,
    intent: 'TASK',
    content,
  }
}

export function isFresh(
  seen: Map<string, number>,
  { iss, jti, nonce, exp }: Pick<Claims, 'iss' | 'jti' | 'nonce' | 'exp'>,
): boolean {
  const key = `${iss}|${jti}|${nonce}`
  return !seen.has(key) && !!seen.set(key, exp)
}

export interface Setting {
  key?: sealwire.SigningKey & sealwire.VerificationMaterial
  format?: sealwire.Format
  crypto?: sealwire.CryptoProvider
  /** How many calls are in flight. */
  width?: number
  /** Leaves the replay check out, to show what it costs. */
  claimsNothing?: boolean
}

export const senderFor = ({ key = HMAC_KEY, format = 'binary', crypto }: Setting): sealwire.Sender =>
  sealwire.createSender({ id: 'planner', key, format, crypto, ttlMs: TTL_MS })

/** A receiver that keeps its imported key, and whose replay state `forget` empties between runs. */
export function receiverFor({ key = HMAC_KEY, format, crypto, claimsNothing }: Setting): {
  receiver: sealwire.Receiver
  forget(): void
} {
  let store = sealwire.createMemoryReplayStore()
  const replayCache: sealwire.ReplayStore = {
    claim: claimsNothing ? () => 'claimed' : (entry, nowMs) => store.claim(entry, nowMs),
    commit() {},
    release() {},
  }
  const formats = typeof format === 'object' ? [format] : []
  return {
    receiver: sealwire.createReceiver({
      id: 'worker',
      keys: [{ sender: 'planner', ...key }],
      replayCache,
      crypto,
      formats,
    }),
    forget: () => void (store = sealwire.createMemoryReplayStore()),
  }
}

export async function signAll(contents: string[], setting: Setting): Promise<(string | Uint8Array)[]> {
  const sender = senderFor(setting)
  const wires = await Promise.all(
    contents.map((content) => sender.sign({ recipient: 'worker', intent: 'TASK', content })),
  )
  return wires.map((wire) => (typeof wire === 'string' ? flatten(wire) : wire))
}

/** Shows, outside the timing, that each content arrives as it was sent. */
async function signedAndChecked(contents: string[], setting: Setting): Promise<(string | Uint8Array)[]> {
  const [wires, { receiver }] = [await signAll(contents, setting), receiverFor(setting)]
  for (const [index, wire] of wires.entries()) {
    const result = await receiver.receive(wire)
    check(result.ok && result.envelope.body.content === contents[index])
  }
  return wires
}

export const receiving =
  ({ contents }: Workload, setting: Setting): Contender =>
  async () => {
    const wires = await signedAndChecked(contents(), setting)
    const { receiver, forget } = receiverFor(setting)
    let next = 0
    const lane = async (): Promise<void> => {
      while (next < wires.length) check((await receiver.receive(wires[next++]!)).ok)
    }
    return {
      operations: wires.length,
      prepare: () => ((next = 0), forget()),
      run: () => Promise.all(Array.from({ length: setting.width ?? 1 }, lane)),
    }
  }

export const signing =
  ({ contents }: Workload, setting: Setting): Contender =>
  async (): Promise<Job> => {
    const [inputs, sender] = [contents(), senderFor(setting)]
    await signedAndChecked(inputs, setting)
    return {
      operations: inputs.length,
      run: () =>
        inFlight(setting.width ?? 1, inputs, (content) =>
          sender.sign({ recipient: 'worker', intent: 'TASK', content }),
        ),
    }
  }
