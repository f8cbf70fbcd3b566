import {
  computeDecisionHash,
  parseAdvisory,
  serializeAdvisory,
} from '../../../src/protocols/advisory/index.js'
import { createAuditLog, verifyAuditChain } from '../../../src/protocols/audit/index.js'
import { headerLine } from '../../../src/protocols/audit/header.js'
import { parseEnv } from '../../../src/cli/vault/env-file.js'
import { decodeBase64, decodeBase64Url } from '../../../src/internal/base64.js'
import { readRecords } from '../../../src/platform/node/stream/records.js'
import { readEd25519Key, readSecret } from '../../../src/crypto/key-formats.js'
import { peekHelloVersion, validateFrame } from '../../../src/protocols/fetchproxy/validate-frame.js'
import { validateInnerFrame } from '../../../src/protocols/fetchproxy/validate-inner.js'
import { encodeFrame } from '../../../src/frame/index.js'
import { parseWellKnownKeys } from '../../../src/keys/index.js'
import { auditLines } from '../../../src/platform/node/audit-lines.js'
import { nodeCrypto } from '../../../src/platform/node/node-crypto.js'
import { decodeInviteRequest, encodeRepoLocator } from '../../../src/protocols/vault/federation.js'
import { decodeInvitation } from '../../../src/protocols/vault/invitation.js'
import { CALLS, FULL_SCOPE } from '../../protocols/fetchproxy/samples.js'
import { type Target, same } from '../campaign.js'
import { Random } from '../random.js'
import {
  PRIVATE_KEY,
  PUBLIC_KEY,
  TEXTS,
  bytesOf,
  chunksOf,
  jsonOf,
  now,
  parsedBy,
  privateKey,
  publicKey,
  signedTarget,
} from './fixtures.js'

const random = new Random(3)
const base64Of = (length: number) => random.bytes(length).toString('base64')
const asToken = (json: Buffer) => bytesOf(json.toString('base64url'))
/** A parser that has no part in the core, and refuses by throwing. */
const THROWS = { mayThrow: true, skipsCore: true }

async function* streamOf(chunks: Buffer[]) {
  yield* chunks
}

function base64(encoding: 'base64' | 'base64url', decode: typeof decodeBase64): Target {
  return {
    name: encoding,
    weight: 15,
    samples: [0, 1, 2, 3, 32, 64, 100, 700].map((length) => bytesOf(random.bytes(length).toString(encoding))),
    run: (input) => decode(`${input}`),
    skipsCore: true,
    judge(bytes, input) {
      const expected = Buffer.from(`${input}`, encoding)
      const isStrict = expected.toString(encoding) === `${input}`
      return !same(bytes, isStrict ? expected : undefined) && 'Node reads it otherwise'
    },
  }
}

function keys(): Target[] {
  const readers = [
    (key: unknown) => readEd25519Key(key, 'private'),
    (key: unknown) => readEd25519Key(key, 'public'),
    readSecret,
  ]
  const forms = [
    [PRIVATE_KEY, privateKey.export({ format: 'pem', type: 'pkcs8' }), privateKey.export({ format: 'jwk' })],
    [PUBLIC_KEY, publicKey.export({ format: 'pem', type: 'spki' }), publicKey.export({ format: 'jwk' })],
    [base64Of(32), 'a secret of some length', { kty: 'oct', k: random.bytes(32).toString('base64url') }],
  ]
  return ['private-keys', 'public-keys', 'secrets'].map((name, index) => ({
    name,
    weight: 2,
    samples: [...forms[index]!.map(jsonOf), Buffer.from(forms[index]![0] as string, 'base64url')],
    // JSON gives a key as text or as a JWK, and anything else is taken as its bytes.
    run: (input) => parsedBy(readers[index]!)(input) ?? readers[index]!(input),
    ...THROWS,
  }))
}

function advisories(): Target {
  const [role, check, result] = ['Sentinel', 'circular_logic', 'WARN'] as const
  const samples = TEXTS.map((text) => {
    const decision_hash = computeDecisionHash(role, check, text, result)
    const evidence = [text, { depth: [1, null] }]
    const rest = { recommendation: `Stop ${text}`, decision_hash, timestamp_logical: 9007199254740993n }
    return bytesOf(serializeAdvisory({ role, check, result, severity: 'MED', evidence, ...rest }))
  })
  function run(input: Buffer) {
    try {
      return parseAdvisory(input)
    } catch (error: any) {
      // The documented refusal of JSON that does not fit the schema.
      if (error.name !== 'ZodError') throw error
      return { ok: false, issues: error.message }
    }
  }
  return { name: 'advisories', weight: 3, samples, run, mayThrow: true }
}

async function auditFile(): Promise<Target> {
  const log = createAuditLog(PRIVATE_KEY, { crypto: nodeCrypto, now })
  for (const failReason of TEXTS.slice(2))
    await log.log({ type: 'verify-fail', sender: 'a', failReason, responseStatus: 403 })
  const from = await log.head()
  const { id: callId } = await log.log({ type: 'call-started', sender: 'a', keyId: TEXTS[2], path: '/a' })
  await log.log({ type: 'call-ended', callId, isError: true })
  await log.log({ type: 'log-resumed', count: 7 })
  const lines = (await log.query()).map((entry) => `${JSON.stringify(entry)}\n`)
  async function run(input: Buffer) {
    const read = () => auditLines(() => streamOf(chunksOf(input)), 'the log')
    const result = await verifyAuditChain(read(), PUBLIC_KEY, { crypto: nodeCrypto })
    // A log that is cut between entries verifies, unless its head is known.
    return result.ok && result.length === 0 ? undefined : { ...result, input }
  }
  const rotated = lines.toSpliced(from.length, 0, `${headerLine({ part: 2, from })}\n`)
  const prefixes = [1, from.length, from.length + 2, from.length + 3, rotated.length]
  const samples = prefixes.map((length) => bytesOf(rotated.slice(0, length).join('')))
  const entriesOf = ({ input }: any) =>
    `${input}`
      .split('\n')
      .map((line) => line.trim())
      .filter(Boolean)
      .map((line) => JSON.parse(line))
      // A header is not signed.
      .filter((value) => !value.sealwireAudit)
  return signedTarget({ name: 'audit-lines', weight: 1, samples, run, skipsCore: true }, entriesOf)
}

function fetchproxy(): Target[] {
  const mcpId = 'shop:1.0.0:0123456789abcdef'
  const key = base64Of(32)
  const hello = {
    type: 'hello',
    protocolVersion: 4,
    version: '1',
    identityX25519Pub: key,
    identityEd25519Pub: key,
    sessionNonce: key,
  }
  const outer = [
    {
      ...hello,
      ...FULL_SCOPE,
      role: 'server',
      mcpId,
      serverName: 'shop',
      sessionPub: key,
      answersExtNonce: key,
      sessionSig: key,
    },
    {
      ...hello,
      role: 'extension',
      platform: 'chrome',
      extensionId: 'e',
      accepts: ['a'],
      unavailableCapabilities: ['download'],
    },
    { type: 'ready', mcpId, extensionSessionPub: key, mcpSessionPub: key, sessionSig: key },
    { type: 'frame', mcpId, seq: 1, iv: base64Of(12), ciphertext: key },
    { type: 'pair-pending', mcpId, pairCode: '1234-5678' },
    { type: 'hello-rejected', mcpId, reason: 'no' },
  ]
  const inner = Object.entries(CALLS).flatMap(([op, [init, result]]) => [
    { type: 'request', id: 1, op, init },
    { type: 'response', id: 1, ok: true, op, ...result },
  ])
  return [
    {
      name: 'fetchproxy-outer',
      weight: 6,
      samples: outer.map(jsonOf),
      run: parsedBy((raw) => (peekHelloVersion(raw), validateFrame(raw))),
      ...THROWS,
    },
    {
      name: 'fetchproxy-inner',
      weight: 6,
      samples: inner.map(jsonOf),
      run: parsedBy(validateInnerFrame),
      ...THROWS,
    },
  ]
}

function vaultTokens(): Target[] {
  const locator = encodeRepoLocator({ host: 'vault.invalid:8443', repoId: 'é/repo' })
  const checkpoint = {
    v: 1,
    payloadVersion: 3,
    keyEpoch: 1,
    iv: base64Of(12),
    fingerprint: base64Of(32),
    shareRefreshTokens: false,
  }
  const invitation = { weight: 1, run: (input: Buffer) => decodeInvitation(`${input}`), ...THROWS }
  return [
    {
      name: 'vault-requests',
      weight: 1,
      samples: [jsonOf({ v: 1, ed25519PublicKey: base64Of(32), x25519PublicKey: base64Of(32) })],
      mend: asToken,
      run: (input) => decodeInviteRequest(`${input}`),
      ...THROWS,
    },
    { name: 'vault-locators', samples: [Buffer.from(locator, 'base64url')], mend: asToken, ...invitation },
    {
      name: 'vault-checkpoints',
      samples: [jsonOf(checkpoint)],
      mend: (json) => bytesOf(`${locator}.${asToken(json)}`),
      ...invitation,
    },
    {
      name: 'vault-addresses',
      samples: ['avp://[::1]:8787/a%20b', 'avp://vault.invalid/id', locator].map(bytesOf),
      ...invitation,
    },
  ]
}

function commandInput(): Target {
  async function split(chunks: Buffer[]) {
    const records = []
    for await (const group of readRecords(streamOf(chunks), 'wire', 64)) records.push(...group.records)
    return records
  }
  return {
    name: 'command-input',
    weight: 3,
    samples: [
      bytesOf(`\ufeff${TEXTS.join('\r\n')}`),
      bytesOf(`{"a":1}\n\n${'x'.repeat(64)}\r\n${'y'.repeat(65)}\n`),
      bytesOf('{\n  "a": 1\n}\n'),
      Buffer.concat(TEXTS.map((text) => encodeFrame(1, bytesOf(text)))),
    ],
    // The kind of input is told from the first chunk, so that one is the same in both runs.
    run: async (input) => ({
      whole: await split([input.subarray(0, 64), input.subarray(64)]),
      cut: await split([input.subarray(0, 64), ...chunksOf(input.subarray(64))]),
    }),
    judge: ({ whole, cut }) => !same(whole, cut) && 'The records depend on the chunks',
    ...THROWS,
  }
}

export async function documentTargets(): Promise<Target[]> {
  const published = {
    id: 'planner@example.com',
    keyId: 'k1',
    algorithm: 'Ed25519',
    publicKey: PUBLIC_KEY,
    created: 1,
  }
  return [
    base64('base64', decodeBase64),
    base64('base64url', decodeBase64Url),
    ...keys(),
    {
      name: 'key-documents',
      weight: 4,
      samples: [
        jsonOf({
          version: '7h3/0.1',
          updated: 2,
          keys: [published, { ...published, keyId: 'k2', expires: 9, revoked: true, revokedAt: 3 }],
        }),
      ],
      run: (input) => parseWellKnownKeys(`${input}`),
      ...THROWS,
    },
    advisories(),
    await auditFile(),
    ...fetchproxy(),
    ...vaultTokens(),
    commandInput(),
    {
      name: 'env-files',
      weight: 2,
      samples: [bytesOf('# note\nexport A=one # why\nB="two\nlines\\n"\nC=\'a # b\'\nD=`é`\nE: f\nEMPTY=\n')],
      run: (input) => parseEnv(`${input}`),
      ...THROWS,
    },
  ]
}
