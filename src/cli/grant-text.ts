// Grants and scopes as people read and type them.
import { METHODS } from 'node:http'
import type { Grant, GrantScope, GrantToken } from '../protocols/delegation/index.js'
import { column } from './column.js'
import { UsageError } from './command.js'

/** In lower case after a colon, it is more likely part of a path such as `/books:search`. */
const LAST_WORD = /(?<=[ ,])[A-Za-z-]+$|(?<=:)[A-Z-]+$/

export function parseScope(text: string): GrantScope {
  const [, methods, pathGlob] = /^(?:([a-z][a-z, -]*?)[: ] *)?((?:\/|\*\*).*)$/is.exec(text.trim()) ?? []
  if (!pathGlob) throw new UsageError("--scope must be like '/orders/**' or 'GET,POST /orders/*'")
  // Taken as part of the path, the word would restrict no method.
  if (!methods && METHODS.includes(LAST_WORD.exec(pathGlob)?.[0].toUpperCase() ?? ''))
    throw new UsageError("--scope takes its methods first, as in 'GET,POST /orders/*'")
  return { pathGlob, methods: methods?.split(/[, ]+/).filter(Boolean) }
}

const describeScope = ({ pathGlob, methods }: GrantScope): string =>
  `  ${methods ? methods.map(column).join(',') || 'no method' : 'any method'} ${column(pathGlob)}`

const until = (timeMs: number): string => `until ${new Date(timeMs).toJSON()}`

export function describeToken(token: GrantToken): string[] {
  const { issuer, subject, expiresAt, keyId, id, maxDelegations = 'unlimited', scopes } = token
  const details = `key ${column(keyId)}, id ${column(id)}, further delegations ${maxDelegations}`
  return [
    `${column(issuer)} > ${column(subject)} ${until(expiresAt)} (${details})`,
    ...scopes.map(describeScope),
  ]
}

export const describeGrant = ({ root, subjects, expiresAtMs }: Grant): string =>
  `${[root, ...subjects].map(column).join(' > ')} ${until(expiresAtMs)}`
