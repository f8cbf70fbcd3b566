// The MCP gateway's file.
import { dirname, resolve } from 'node:path'
import { z } from 'zod'
import { invalidArgument, isRecord } from '../internal/options.js'
import type { KeySource } from '../platform/node/key-files.js'
import { type GatewayConfig, LARGEST_REQUEST_BYTES, passedVariables } from './config.js'
import {
  ADDRESS_SETTINGS,
  OWN_SETTINGS,
  audit,
  checkSettings,
  drainMs,
  grants,
  key,
  name,
  party,
  rateLimit,
  readSettingsFile,
  replayStore,
  replayStoreLocation,
  resolveFiles,
  variable,
} from './settings.js'

/** With what the gateway adds, it stays below the largest message that can be signed. */
const LARGEST_RESULT_BYTES = 63 * 1_048_576

const allowlist = z.union(
  [z.literal('*'), z.array(name.refine((item) => item !== '*', 'write "*" without brackets'))],
  { error: 'must be a list of names, or "*" for all' },
)

const CALLER_SETTINGS = {
  allowedMethods: allowlist.optional(),
  allowedTools: allowlist.optional(),
  allowedResources: allowlist.optional(),
  allowedPrompts: allowlist.optional(),
  allowRoots: z.boolean().optional(),
  toolRules: z.record(name, z.unknown()).optional(),
  rateLimit: rateLimit.optional(),
}

const commandServer = z.strictObject({
  command: name,
  args: z.array(z.string()).optional(),
  cwd: name.optional(),
  env: z.record(variable, z.string()).optional(),
  passEnv: z.array(variable).optional(),
})

const urlServer = z.strictObject({
  url: z.string().refine((text) => /^https?:\/\/[^/@]+(\/|$)/.test(text) && URL.canParse(text), {
    error: 'must be like https://example.com/mcp, with no user name or password',
  }),
  headers: z
    .record(z.string().regex(/^[\w-]+$/), z.union([z.string(), z.strictObject({ env: variable })]))
    .optional(),
})

// Not a union, whose error would not say which setting is wrong.
const server = z.unknown().transform((given, context) => {
  const parsed = (isRecord(given) && 'url' in given ? urlServer : commandServer).safeParse(given)
  for (const { path, message } of parsed.error?.issues ?? [])
    context.addIssue({ code: 'custom', path, message })
  return parsed.data!
})

const webOrigin = z.string().refine((text) => /^[a-z][a-z\d+.-]*:\/\/[^/*\sA-Z]+$/.test(text), {
  error: 'must be like https://app.example.com, with no path or wildcard',
})

const SETTINGS = z.strictObject({
  ...OWN_SETTINGS,
  previousKeys: z.array(key).max(3).optional(),
  // It may be empty, or a reload could not remove the last caller.
  callers: z.array(party.extend(CALLER_SETTINGS)),
  grants: grants.optional(),
  ...CALLER_SETTINGS,
  allowedTools: allowlist.default([]),
  pinnedTools: name.optional(),
  servers: z.record(name, server).optional(),
  isolation: z.enum(['shared', 'session']).optional(),
  ...ADDRESS_SETTINGS,
  allowedOrigins: z.array(webOrigin).optional(),
  replayStore: replayStore.optional(),
  audit: audit.optional(),
  metrics: z.boolean().optional(),
  drainMs: drainMs.optional(),
  passEnv: z.array(variable).default([]),
  maxBytes: z.int().min(1).max(LARGEST_REQUEST_BYTES).optional(),
  maxResultBytes: z.int().min(65_536).max(LARGEST_RESULT_BYTES).optional(),
  maxBytesInFlight: z.int().optional(),
  callTimeoutMs: z.int().optional(),
  maxCallMs: z.int().optional(),
  maxSessions: z.int().optional(),
  sessionIdleMs: z.int().optional(),
})

/** Every setting that names a file or an environment variable. */
function sourcesIn(settings: z.output<typeof SETTINGS>): KeySource[] {
  const { key, previousKeys = [], callers, grants, audit, replayStore } = settings
  const parties = [...callers, ...(grants?.roots ?? []), ...(grants?.delegates ?? [])]
  const sources = [key, ...previousKeys, ...parties.map((party) => party.key), audit, audit?.key, replayStore]
  return sources.filter(isRecord) as KeySource[]
}

export async function readConfigFile(path: string): Promise<GatewayConfig> {
  const settings = checkSettings(SETTINGS, await readSettingsFile(path), path)
  const sources = sourcesIn(settings)
  resolveFiles(sources, path)
  const beside = (file: string): string => resolve(dirname(path), file)
  const commands = Object.values(settings.servers ?? {}).filter((server) => 'command' in server)
  for (const command of commands) command.cwd = beside(command.cwd ?? '.')
  if (settings.pinnedTools) settings.pinnedTools = beside(settings.pinnedTools)
  const passed = passedVariables(settings)
  for (const { env } of sources)
    if (env && passed.has(env))
      throw invalidArgument(`Remove ${env} from passEnv: it holds a secret of the gateway's own`)
  return { ...settings, replayStore: replayStoreLocation(settings.replayStore, path) }
}
