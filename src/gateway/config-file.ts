import { dirname, parse, resolve } from 'node:path'
import { z } from 'zod'
import { canonicalizeJson } from '../canonical/index.js'
import { invalidArgument, isRecord } from '../internal/options.js'
import { encodeUtf8 } from '../internal/utf8.js'
import { parseJsonFileText, readTextFile, refuseOtherVersion } from '../internal/node-files.js'
import type { KeySource } from '../platform/node/key-files.js'
import type { GatewayConfig, ReplayStoreLocation } from './config.js'

const CONFIG_VERSION = 1
/** Below the longest line that the SDK's stdio servers take. */
const LARGEST_REQUEST_BYTES = 8 * 1_048_576

const name = z.string().regex(/^\S(.*\S)?$/, 'must not be blank, or start or end with a space')
const tools = z.union(
  [z.literal('*'), z.array(name.refine((tool) => tool !== '*', 'write "*" without brackets'))],
  {
    error: 'must be a list of names, or "*" for all',
  },
)
const variable = z.string().regex(/^[A-Za-z_]\w*$/, 'must be the name of an environment variable')

const details = { alg: z.enum(['ED25519', 'HS256']).optional(), keyId: name.optional() }
const key = z.union(
  [
    name.transform((file) => ({ file })),
    z.strictObject({ file: name, ...details }),
    z.strictObject({ env: variable, ...details }),
  ],
  { error: 'must be a file name, { "file": NAME } or { "env": VARIABLE }' },
)

const SETTINGS = z.strictObject({
  version: z.literal(CONFIG_VERSION).optional(),
  id: name.optional(),
  key,
  callers: z.array(z.strictObject({ id: name.optional(), key, allowedTools: tools.optional() })).min(1),
  allowedMethods: z.array(name).optional(),
  allowedTools: tools.default([]),
  rateLimit: z.strictObject({ limit: z.int().min(1), windowMs: z.int().min(1) }).optional(),
  host: name.default('127.0.0.1'),
  port: z.int().min(0).max(65_535).default(8080),
  replayStore: z
    .union([name, z.strictObject({ env: variable })], {
      error: 'must be a file name, a Redis URL or { "env": VARIABLE }',
    })
    .optional(),
  audit: z.strictObject({ file: name, key: key.optional() }).optional(),
  passEnv: z.array(variable).default([]),
  maxBytes: z.int().min(1).max(LARGEST_REQUEST_BYTES).optional(),
  callTimeoutMs: z.int().optional(),
})

type Settings = z.output<typeof SETTINGS>

function replayStoreLocation({ replayStore }: Settings, configPath: string): ReplayStoreLocation {
  const { dir, name: stem } = parse(configPath)
  const place = isRecord(replayStore)
    ? process.env[replayStore.env]?.trim()
    : (replayStore ?? `${stem}.replay.sqlite`)
  if (!place) throw invalidArgument('replayStore.env names a variable that is not set')
  if (/^rediss?:\/\//.test(place) && URL.canParse(place)) return { redisUrl: place }
  // If a mistyped address passed for a file name, each gateway of a fleet would get its own store.
  if (isRecord(replayStore) || /^[^/\\]{2,}:/.test(place))
    throw invalidArgument('replayStore is not a Redis URL: write redis://HOST:PORT or rediss://HOST:PORT')
  return { file: resolve(dir, place) }
}

/** Every setting that names a file or an environment variable. */
function sourcesIn({ key, callers, audit, replayStore }: Settings): KeySource[] {
  return [key, ...callers.map((caller) => caller.key), audit, audit?.key, replayStore].filter(
    isRecord,
  ) as KeySource[]
}

/** Refuses a repeated setting. `JSON.parse` keeps the last one, while a person who reads the file may see the first. */
async function readStrictJson(path: string): Promise<unknown> {
  const text = await readTextFile(path)
  const json = parseJsonFileText(text, path)
  try {
    canonicalizeJson(encodeUtf8(text))
  } catch (error) {
    throw invalidArgument(`${path}: ${(error as Error).message}`)
  }
  return json
}

export async function readConfigFile(path: string): Promise<GatewayConfig> {
  const json = await readStrictJson(path)
  refuseOtherVersion(json, path, 'version', CONFIG_VERSION)
  const parsed = SETTINGS.safeParse(json)
  if (!parsed.success) {
    const problems = parsed.error.issues.map((issue) =>
      [z.core.toDotPath(issue.path), issue.message].filter(Boolean).join(': '),
    )
    throw invalidArgument(`${path}: ${problems.join('; ')}`)
  }
  for (const source of sourcesIn(parsed.data)) {
    if (source.file) source.file = resolve(dirname(path), source.file)
    if (source.env && parsed.data.passEnv.includes(source.env))
      throw invalidArgument(`Remove ${source.env} from passEnv: it holds a secret of the gateway's own`)
  }
  return { ...parsed.data, replayStore: replayStoreLocation(parsed.data, path) }
}
