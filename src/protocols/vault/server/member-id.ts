import { parseShape } from '../parse.js'
import { memberId } from '../shapes.js'

/** Checks a member id from a server's own settings, such as a list for `mayCreate`. Its error starts with `name`. */
export function requireMemberId(name: string, id: unknown): string {
  return parseShape(memberId, id, name, 'invalid_argument')
}
