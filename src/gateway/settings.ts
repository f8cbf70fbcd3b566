// What the files of the MCP gateway and of the proxy have in common.
import { dirname, parse, resolve } from 'node:path'
import { z } from 'zod'
import { canonicalizeJson } from '../canonical/index.js'
import { parseJsonFileText, readTextFile, refuseOtherVersion } from '../internal/node-files.js'
import { invalidArgument, isRecord } from '../internal/options.js'
import { encodeUtf8 } from '../internal/utf8.js'
import type { ReplayStoreLocation } from './config.js'

const CONFIG_VERSION = 1

export const name = z.string().regex(/^\S(.*\S)?$/, 'must not be blank, or start or end with a space')
export const variable = z.string().regex(/^[A-Za-z_]\w*$/, 'must be the name of an environment variable')

const details = { alg: z.enum(['ED25519', 'HS256']).optional(), keyId: name.optional() }
export const key = z.union(
  [
    name.transform((file) => ({ file })),
    z.strictObject({ file: name, ...details }),
    z.strictObject({ env: variable, ...details }),
  ],
  { error: 'must be a file name, { "file": NAME } or { "env": VARIABLE }' },
)

export const rateLimit = z.strictObject({ limit: z.int().min(1), windowMs: z.int().min(1) })
export const replayStore = z.union([name, z.strictObject({ env: variable })], {
  error: 'must be a file name, a Redis URL or { "env": VARIABLE }',
})
export const audit = z.strictObject({
  file: name,
  key: key.optional(),
  rotateBytes: z.int().min(65_536).optional(),
})
export const drainMs = z.int().min(0).max(3_600_000)

export const party = z.strictObject({ id: name.optional(), key, revoked: z.boolean().optional() })
export const grants = z.strictObject({ roots: z.array(party), delegates: z.array(party).default([]) })

/** The file's format, and who the server is. */
export const OWN_SETTINGS = {
  version: z.literal(CONFIG_VERSION).optional(),
  id: name.optional(),
  key,
}

export const ADDRESS_SETTINGS = {
  host: name.default('127.0.0.1'),
  port: z.int().min(0).max(65_535).default(8080),
}

export function replayStoreLocation(
  setting: z.output<typeof replayStore> | undefined,
  configPath: string,
): ReplayStoreLocation {
  const { dir, name: stem } = parse(configPath)
  const place = isRecord(setting) ? process.env[setting.env]?.trim() : (setting ?? `${stem}.replay.sqlite`)
  if (!place) throw invalidArgument('replayStore.env names a variable that is not set')
  if (/^rediss?:\/\//.test(place) && URL.canParse(place)) return { redisUrl: place }
  // If a mistyped address passed for a file name, each gateway of a fleet would get its own store.
  if (isRecord(setting) || /^[^/\\]{2,}:/.test(place))
    throw invalidArgument('replayStore is not a Redis URL: write redis://HOST:PORT or rediss://HOST:PORT')
  return { file: resolve(dir, place) }
}

/** Makes the file names in these settings absolute, since they are relative to the configuration file. */
export function resolveFiles(
  sources: ({ file?: string; env?: string } | undefined)[],
  configPath: string,
): void {
  for (const source of sources) if (source?.file) source.file = resolve(dirname(configPath), source.file)
}

/** Refuses a repeated setting. `JSON.parse` keeps the last one, while a person who reads the file may see the first. */
export async function readSettingsFile(path: string): Promise<unknown> {
  const text = await readTextFile(path)
  const json = parseJsonFileText(text, path)
  try {
    canonicalizeJson(encodeUtf8(text))
  } catch (error) {
    throw invalidArgument(`${path}: ${(error as Error).message}`)
  }
  refuseOtherVersion(json, path, 'version', CONFIG_VERSION)
  return json
}

/** Throws with every mistake in the file. */
export function checkSettings<Settings>(schema: z.ZodType<Settings>, json: unknown, path: string): Settings {
  const parsed = schema.safeParse(json)
  if (parsed.success) return parsed.data
  const problems = parsed.error.issues.map((issue) =>
    [z.core.toDotPath(issue.path), issue.message].filter(Boolean).join(': '),
  )
  throw invalidArgument(`${path}: ${problems.join('; ')}`)
}
