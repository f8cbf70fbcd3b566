// The MCP gateway's file.
import { z } from 'zod'
import { invalidArgument, isRecord } from '../internal/options.js'
import type { KeySource } from '../platform/node/key-files.js'
import type { GatewayConfig } from './config.js'
import {
  ADDRESS_SETTINGS,
  OWN_SETTINGS,
  audit,
  checkSettings,
  key,
  name,
  rateLimit,
  readSettingsFile,
  replayStore,
  replayStoreLocation,
  resolveFiles,
  variable,
} from './settings.js'

/** Below the longest line that the SDK's stdio servers take. */
const LARGEST_REQUEST_BYTES = 8 * 1_048_576

const tools = z.union(
  [z.literal('*'), z.array(name.refine((tool) => tool !== '*', 'write "*" without brackets'))],
  {
    error: 'must be a list of names, or "*" for all',
  },
)

const SETTINGS = z.strictObject({
  ...OWN_SETTINGS,
  callers: z.array(z.strictObject({ id: name.optional(), key, allowedTools: tools.optional() })).min(1),
  allowedMethods: z.array(name).optional(),
  allowedTools: tools.default([]),
  rateLimit: rateLimit.optional(),
  ...ADDRESS_SETTINGS,
  replayStore: replayStore.optional(),
  audit: audit.optional(),
  passEnv: z.array(variable).default([]),
  maxBytes: z.int().min(1).max(LARGEST_REQUEST_BYTES).optional(),
  callTimeoutMs: z.int().optional(),
})

/** Every setting that names a file or an environment variable. */
function sourcesIn({ key, callers, audit, replayStore }: z.output<typeof SETTINGS>): KeySource[] {
  return [key, ...callers.map((caller) => caller.key), audit, audit?.key, replayStore].filter(
    isRecord,
  ) as KeySource[]
}

export async function readConfigFile(path: string): Promise<GatewayConfig> {
  const settings = checkSettings(SETTINGS, await readSettingsFile(path), path)
  const sources = sourcesIn(settings)
  resolveFiles(sources, path)
  for (const { env } of sources)
    if (env && settings.passEnv.includes(env))
      throw invalidArgument(`Remove ${env} from passEnv: it holds a secret of the gateway's own`)
  return { ...settings, replayStore: replayStoreLocation(settings.replayStore, path) }
}
