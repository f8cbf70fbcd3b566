import stringify from 'safe-stable-stringify'
import { createHash, createPrivateKey, createPublicKey, sign, verify } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { generateKeyPair } from 'sealwire'
import { type Advisory, computeDecisionHash, parseAdvisory, serializeAdvisory } from 'sealwire/advisory'
import { type AuditEvent, type AuditLog, createAuditLog, verifyAuditChain } from 'sealwire/audit'
import { nodeCrypto, openAuditLog, verifyAuditFile } from 'sealwire/node'
import type { Comparison, Job } from '../comparison.js'
import { check } from '../jobs.js'
import { seededRandom, sentence } from '../messages.js'

/** Taking a quarter longer than the bare calls. */
const WITHIN_A_QUARTER = 1 / 1.25
const ENTRIES = 2048
const IN_FLIGHT = 128

const { publicKey, privateKey } = await generateKeyPair()
const [spki, pkcs8] = [Buffer.from(publicKey, 'base64url'), Buffer.from(privateKey, 'base64url')]
const signingKey = createPrivateKey({ key: pkcs8, format: 'der', type: 'pkcs8' })
const verifyingKey = createPublicKey({ key: spki, format: 'der', type: 'spki' })

const events = (count: number, failReason?: string): AuditEvent[] =>
  Array.from({ length: count }, (_, index) => ({
    type: failReason ? 'verify-fail' : 'verify-ok',
    sender: 'planner',
    envelopeId: `msg-1798774731598-${index}`,
    failReason,
  }))

const logAll = (log: AuditLog, all: AuditEvent[]): Promise<unknown> =>
  Promise.all(all.map((event) => log.log(event)))

/** The texts that a log signs for these events, and their signatures. */
async function signedTexts(all: AuditEvent[]): Promise<[Buffer<ArrayBuffer>, Buffer<ArrayBuffer>][]> {
  const log = createAuditLog(privateKey, { crypto: nodeCrypto })
  await logAll(log, all)
  return (await log.query()).map(({ entrySignature, ...signed }) => [
    Buffer.from(JSON.stringify(signed)),
    Buffer.from(entrySignature, 'base64url'),
  ])
}

async function fileLog(): Promise<{ log: AuditLog; path: string; close(): Promise<void> }> {
  const folder = mkdtempSync(join(tmpdir(), 'sealwire-bench-'))
  const path = join(folder, 'audit.jsonl')
  const log = await openAuditLog(path, privateKey)
  return { log, path, close: () => log.close().then(() => rmSync(folder, { recursive: true })) }
}

function nodeRows(size: string, all: AuditEvent[]): Comparison[] {
  const operations = all.length
  const bare = (call: (text: Buffer, signature: Buffer) => boolean) => async (): Promise<Job> => {
    const texts = await signedTexts(all)
    return { operations, run: () => check(texts.every(([text, signature]) => call(text, signature))) }
  }
  return [
    {
      work: `audit append to a file, synced, ${size} entries, nodeCrypto`,
      async ours() {
        const { log, close } = await fileLog()
        return { operations, run: () => logAll(log, all), close }
      },
      peers: {
        'bare crypto.sign': bare((text, signature) => sign(null, text, signingKey).equals(signature)),
      },
      target: WITHIN_A_QUARTER,
    },
    {
      work: `audit verify a file, ${size} entries, nodeCrypto`,
      async ours() {
        const { log, path, close } = await fileLog()
        await logAll(log, all)
        const options = { crypto: nodeCrypto, head: await log.head() }
        return {
          operations,
          run: async () => check((await verifyAuditFile(path, publicKey, options)).ok),
          close,
        }
      },
      peers: { 'bare crypto.verify': bare((text, signature) => verify(null, text, verifyingKey, signature)) },
      target: WITHIN_A_QUARTER,
    },
  ]
}

function webCryptoRows(all: AuditEvent[]): Comparison[] {
  const operations = all.length
  return [
    {
      work: 'audit append in memory, small entries, WebCrypto',
      ours() {
        const log = createAuditLog(privateKey)
        return { operations, run: () => logAll(log, all) }
      },
      peers: {
        // A chain cannot overlap its signatures: each covers the one before.
        async 'bare subtle.sign, in turn'() {
          const key = await crypto.subtle.importKey('pkcs8', pkcs8, 'Ed25519', false, ['sign'])
          const texts = await signedTexts(all)
          async function run(): Promise<void> {
            for (const [text] of texts) await crypto.subtle.sign('Ed25519', key, text)
          }
          return { operations, run }
        },
      },
      target: WITHIN_A_QUARTER,
    },
    {
      work: 'audit verify lines, small entries, WebCrypto',
      async ours() {
        const log = createAuditLog(privateKey, { crypto: nodeCrypto })
        await logAll(log, all)
        const { lines, head } = await log.snapshot()
        return { operations, run: async () => check((await verifyAuditChain(lines, publicKey, { head })).ok) }
      },
      peers: {
        async [`bare subtle.verify, ${IN_FLIGHT} in flight`]() {
          const key = await crypto.subtle.importKey('spki', spki, 'Ed25519', false, ['verify'])
          const texts = await signedTexts(all)
          async function lane(queue: Iterable<(typeof texts)[number]>): Promise<void> {
            for (const [text, signature] of queue)
              check(await crypto.subtle.verify('Ed25519', key, signature, text))
          }
          return { operations, run: () => Promise.all(Array(IN_FLIGHT).fill(texts.values()).map(lane)) }
        },
      },
      target: WITHIN_A_QUARTER,
    },
  ]
}

function advisoryRows(records: number, operations: number): Comparison[] {
  const random = seededRandom(records)
  const inputs = Array.from({ length: operations }, () =>
    Array.from({ length: records }, (_, id) => ({ text: sentence(random, 8), kind: 'thought_record', id })),
  )
  const hash = (input: unknown): string => computeDecisionHash('Sentinel', 'circular_logic', input, 'WARN')
  const advisories = inputs.map((evidence, index): Advisory => ({
    role: 'Sentinel',
    check: 'circular_logic',
    result: 'WARN',
    severity: 'MED',
    evidence,
    recommendation: 'Review the cycle',
    decision_hash: hash(evidence),
    timestamp_logical: BigInt(index),
  }))
  const each = (isRight: (advisory: Advisory) => boolean) => (): Job => ({
    operations,
    run: () => check(advisories.every(isRight)),
  })
  const hashByHand = (input: unknown): string =>
    createHash('sha256')
      .update(`Sentinel||circular_logic||${stringify(input)}||WARN`)
      .digest('hex')
  return [
    {
      work: `advisory decision hash, ${records} records`,
      ours: each((advisory) => hash(advisory.evidence) === advisory.decision_hash),
      peers: {
        'safe-stable-stringify + node:crypto': each(
          (advisory) => hashByHand(advisory.evidence) === advisory.decision_hash,
        ),
      },
    },
    {
      work: `advisory serialize and parse, ${records} records`,
      ours: each((advisory) => parseAdvisory(serializeAdvisory(advisory)).evidence.length === records),
      peers: {},
    },
  ]
}

export default [
  ...nodeRows('small', events(ENTRIES)),
  ...nodeRows('1 KiB', events(ENTRIES, sentence(seededRandom(1), 130))),
  ...webCryptoRows(events(ENTRIES / 2)),
  ...advisoryRows(2, 500),
  ...advisoryRows(400, 10),
] satisfies Comparison[]
