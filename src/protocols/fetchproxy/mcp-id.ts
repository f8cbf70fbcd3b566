import { invalidArgument } from '../../internal/options.js'
import { randomHex } from '../../internal/random.js'
import { ProtocolError } from './errors.js'

/** The three parts of an `mcpId`. */
export interface McpIdParts {
  serverName: string
  version: string
  rand: string
}

/** Says whether a value has the form `<serverName>:<version>:<16 hex digits>`. */
export function isValidMcpId(id: unknown): id is string {
  return typeof id === 'string' && /^[^:]+:[^:]+:[0-9a-f]{16}$/.test(id)
}

/** Makes the id of a server's session: `<serverName>:<version>:<16 random hex digits>`. */
export function generateMcpId(serverName: string, version: string): string {
  const id = `${serverName}:${version}:${randomHex(8)}`
  if (typeof serverName === 'string' && typeof version === 'string' && isValidMcpId(id)) return id
  throw invalidArgument('serverName and version must be non-empty strings without a colon')
}

/** Splits an `mcpId` into its parts, or throws a `ProtocolError`. */
export function parseMcpId(id: string): McpIdParts {
  if (!isValidMcpId(id)) throw new ProtocolError('mcpId: must be <serverName>:<version>:<16 hex digits>')
  const [serverName, version, rand] = id.split(':') as [string, string, string]
  return { serverName, version, rand }
}
