// The proxy's file, in its two forms.
import { existsSync } from 'node:fs'
import { METHODS } from 'node:http'
import { dirname } from 'node:path'
import { z } from 'zod'
import { bareOrigin } from '../../internal/http/origin.js'
import { LARGEST_MESSAGE_BYTES } from '../../internal/limits.js'
import { isLoopback } from '../../internal/http/loopback.js'
import { invalidArgument, isRecord } from '../../internal/options.js'
import { type ReplayStoreLocation, requireAddress } from '../config.js'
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
} from '../settings.js'
import type { ProxyAddress } from '../types.js'
import { parsePattern } from './pattern.js'
import { MAX_SILENCE_MS } from './plain-fetch.js'
import { findHidingRoute } from './routes.js'

const HOUR_MS = 3_600_000
const ORIGIN_FORM = 'must be like http://127.0.0.1:3000, with no path, user name or password'

const origin = z
  .string()
  .refine((text) => bareOrigin(text) !== undefined, ORIGIN_FORM)
  .transform((text) => new URL(text).origin)
const bytes = z.int().min(1).max(LARGEST_MESSAGE_BYTES)
const scheme = z.enum(['sealwire', 'rfc9421'])

/** Only RFC 9421 has these algorithms, and `sealwire keygen` makes no such key. */
const rfc9421Key = z.strictObject({ file: name, alg: z.enum(['ES256', 'PS512']), keyId: name })
const callerKey = z.union([key, rfc9421Key], {
  error:
    'must be a file name, { "file": NAME } or { "env": VARIABLE }. ES256 and PS512 need file, alg and keyId',
})

const route = z.strictObject({
  path: name.superRefine((text, context) => {
    const pattern = parsePattern(text)
    if (typeof pattern === 'string') context.addIssue(pattern)
  }),
  methods: z.array(z.enum(METHODS, 'must be an HTTP method in capitals, such as GET')).optional(),
  senders: z.array(name.refine((id) => id !== '*', 'leave senders out to allow every caller')).optional(),
  rateLimit: rateLimit.optional(),
})

const routes = z.array(route).superRefine((all, context) => {
  for (const [index, later] of all.entries()) {
    const hiding = findHidingRoute(all.slice(0, index), later)
    if (hiding)
      context.addIssue({
        code: 'custom',
        path: [index],
        message: `never applies, because ${hiding.path} comes first`,
      })
  }
})

const SHARED = {
  ...OWN_SETTINGS,
  ...ADDRESS_SETTINGS,
  maxBodyBytes: bytes.optional(),
  maxResponseBytes: bytes.optional(),
  streamUploads: z.boolean().default(false),
  metrics: z.boolean().default(false),
  statusPrefix: z
    .string()
    .regex(/^(\/[\w.~-]+)*$/, 'must be like /_proxy')
    .default(''),
  drainMs: drainMs.optional(),
}

const SERVICE_SETTINGS = z.strictObject({
  ...SHARED,
  upstream: origin,
  // Either list may be empty, or a reload could not remove the last entry.
  callers: z.array(party.extend({ key: callerKey })).default([]),
  grants: grants.optional(),
  routes,
  schemes: z.array(scheme).min(1).default(scheme.options),
  origin: z.union([origin, z.array(origin).min(1)], { error: ORIGIN_FORM }).optional(),
  replayStore: replayStore
    .refine((place) => isRecord(place) || place === 'memory' || !/^memory$/i.test(place), 'write "memory"')
    .optional(),
  audit: audit.optional(),
  timeoutMs: z.int().min(1).max(HOUR_MS).default(60_000),
})

const CLIENT_SETTINGS = z.strictObject({
  ...SHARED,
  service: z.strictObject({ url: origin, id: name.optional(), keys: z.array(key).min(1) }),
  scheme: scheme.default('sealwire'),
  grant: name.transform((file) => ({ file })).optional(),
  // Longer than the other side's, whose signed 504 then arrives first.
  timeoutMs: z.int().min(1).max(MAX_SILENCE_MS).default(90_000),
})

export type ServiceConfig = Omit<z.output<typeof SERVICE_SETTINGS>, 'replayStore'> & {
  mode: 'service'
  replayStore: ReplayStoreLocation | 'memory'
}
export type ClientConfig = z.output<typeof CLIENT_SETTINGS> & { mode: 'client' }
export type ProxyConfig = ServiceConfig | ClientConfig

function requireFolder(folder: string): void {
  if (!existsSync(folder)) throw invalidArgument(`The folder ${folder} does not exist`)
}

function isOwnAddress(origin: string, { host, port }: ProxyConfig): boolean {
  const next = new URL(origin)
  return Number(next.port) === port && port !== 0 && [host, `[${host}]`].includes(next.hostname)
}

function serviceConfig(json: object, path: string): ServiceConfig {
  const settings = checkSettings(SERVICE_SETTINGS, json, path)
  const { key, callers, grants, audit, replayStore } = settings
  if (!grants && !('callers' in json)) throw invalidArgument(`${path}: set callers, grants or both`)
  const parties = [...callers, ...(grants?.roots ?? []), ...(grants?.delegates ?? [])]
  resolveFiles([key, ...parties.map((party) => party.key), audit, audit?.key], path)
  const location = replayStore === 'memory' ? replayStore : replayStoreLocation(replayStore, path)
  for (const place of [audit, location])
    if (isRecord(place) && 'file' in place) requireFolder(dirname(place.file))
  return { ...settings, mode: 'service', replayStore: location }
}

function clientConfig(json: unknown, path: string): ClientConfig {
  const settings = checkSettings(CLIENT_SETTINGS, json, path)
  resolveFiles([settings.key, settings.grant, ...settings.service.keys], path)
  return { ...settings, mode: 'client' }
}

export async function readProxyConfig(path: string, { host, port }: ProxyAddress): Promise<ProxyConfig> {
  const json = await readSettingsFile(path)
  if (!isRecord(json) || 'upstream' in json === 'service' in json)
    throw invalidArgument(`${path}: set either upstream, in front of a service, or service, beside a client`)
  const config = 'upstream' in json ? serviceConfig(json, path) : clientConfig(json, path)
  config.host = host ?? config.host
  config.port = port ?? config.port
  requireAddress(config)
  if (isOwnAddress(config.mode === 'service' ? config.upstream : config.service.url, config))
    throw invalidArgument('This proxy would forward to itself: give it another port')
  if (config.mode === 'client' && !isLoopback(config.host))
    throw invalidArgument('host must be a loopback address: this proxy signs for whoever reaches it')
  return config
}
