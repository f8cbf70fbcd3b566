import { MAX_ID_LENGTH } from '../../../../internal/limits.js'
import { invalidArgument } from '../../../../internal/options.js'

/** It marks a signature as an agent's. */
export const TAG = 'web-bot-auth'
/** The well-known path at which a Web Bot Auth agent publishes its keys. */
export const KEY_DIRECTORY_PATH = '/.well-known/http-message-signatures-directory'

export interface Agent {
  /** The directory's URL without its query, or just the origin if the directory is at the well-known path. */
  id: string
  /** Where its keys are. */
  url: string
}

/** Gives `undefined` unless the text is an https URL without credentials. A bare origin means its well-known path. */
export function agentAt(text: unknown): Agent | undefined {
  if (typeof text !== 'string' || !URL.canParse(text)) return undefined
  const { protocol, username, password, origin, pathname, search, href } = new URL(text)
  if (protocol !== 'https:' || username || password || href.length > MAX_ID_LENGTH) return undefined
  if (pathname === '/' || pathname === KEY_DIRECTORY_PATH)
    return { id: origin, url: origin + KEY_DIRECTORY_PATH }
  return { id: origin + pathname, url: origin + pathname + search }
}

export function requireAgent(name: string, text: unknown): Agent {
  const agent = agentAt(text)
  if (agent && !agent.url.includes('*')) return agent
  throw invalidArgument(
    `${name} must be an https origin such as 'https://agent.example', or the https URL of its keys, with no wildcard`,
  )
}
