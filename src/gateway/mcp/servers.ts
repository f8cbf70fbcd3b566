// The servers that a configuration, or the command line, names.
import { systemReason } from '../../internal/node-files.js'
import { invalidArgument } from '../../internal/options.js'
import type { HubSettings } from '../../mcp/gateway/hub.js'
import { readLimits, requireServerName } from '../../mcp/gateway/options.js'
import type { TextTransport } from '../../mcp/gateway/text-transport.js'
import type { CommandServer, GatewayConfig, UrlServer } from '../config.js'
import { RemoteServer } from './remote-server.js'
import { ServerProcess } from './server-process.js'

const DEFAULT_MAX_RESULT_BYTES = 16 * 1_048_576
/** The SDKs' clients give up on a call after this long. */
const MAX_STALL_MS = 60_000

function headersOf(name: string, { headers = {} }: UrlServer): Record<string, string> {
  const entries = Object.entries(headers).map(([header, value]) => {
    const text = typeof value === 'string' ? value : process.env[value.env]?.trim()
    if (text && /^[ -~]+$/.test(text)) return [header.toLowerCase(), text] as const
    throw invalidArgument(
      `servers.${name}.headers.${header} must be ASCII text, or name a variable that is set to some`,
    )
  })
  return Object.fromEntries(entries)
}

/** Gives none if neither names any. */
export function serversOf(
  config: GatewayConfig,
  command: readonly string[] | undefined,
  onOutput?: (line: string, server: string) => void,
): HubSettings['servers'] {
  const { maxResultBytes = DEFAULT_MAX_RESULT_BYTES } = config
  const stallMs = Math.min(readLimits(config).callTimeoutMs, MAX_STALL_MS)
  const named = Object.entries(config.servers ?? {})
  if (command && named.length > 0) throw invalidArgument('The configuration has servers, so give no command')

  function opener(name: string, server: CommandServer | UrlServer): () => TextTransport {
    if ('url' in server) {
      const headers = headersOf(name, server)
      return () => new RemoteServer(server.url, headers, maxResultBytes)
    }
    const passEnv = [...config.passEnv, ...(server.passEnv ?? [])]
    const options = {
      maxResultBytes,
      stallMs,
      onOutput: onOutput && ((line: string) => onOutput(line, name)),
    }
    return () => new ServerProcess({ ...server, passEnv }, options)
  }
  if (command) return new Map([['', opener('', { command: command[0]!, args: command.slice(1) })]])
  return new Map(named.map(([name, server]) => [requireServerName(name), opener(name, server)]))
}

/** The error for one of the failures that a hub's `start` gives. */
export const cannotStart = (
  [name, error]: [string, unknown],
  command: readonly string[] | undefined,
): Error => invalidArgument(`Cannot start ${name || command![0]}: ${systemReason(error)}`)
