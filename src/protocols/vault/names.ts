// Members' names. They are kept inside the encrypted payload, so the host can neither read nor swap them.
import * as z from 'zod/mini'
import { SealwireError } from '../../errors.js'
import { invalidArgument } from '../../internal/options.js'
import { type MemberKeys, findMember, keysOf, memberKeys } from './shapes.js'

/** Too short to pass for a member's id, which has 44 characters. */
const NAME = /^[\p{L}\p{N}][\p{L}\p{M}\p{N} '.@_+-]{0,39}(?<! )$/u

export const namedKeys = z.extend(memberKeys, { name: z.optional(z.string().check(z.regex(NAME))) })

export type NamedKeys = z.infer<typeof namedKeys>

export function requireMemberName(name: unknown): string {
  const composed = typeof name === 'string' ? name.normalize() : ''
  if (NAME.test(composed)) return composed
  throw invalidArgument(
    "A member's name starts with a letter or a digit, has up to 40 characters, and may hold spaces and '.@_+-",
  )
}

/** These keys, with the name that they have in `named`. */
export const withKnownName = (named: NamedKeys[], keys: MemberKeys): NamedKeys => ({
  ...keysOf(keys),
  name: findMember(named, keys.ed25519PublicKey)?.name,
})

export function renamed(members: NamedKeys[], id: string, name: string): NamedKeys[] {
  const member = findMember(members, id)
  if (!member) throw new SealwireError('not_found', `${id} is not an invited member`)
  if (members.some((other) => other !== member && other.name?.toLowerCase() === name.toLowerCase()))
    throw invalidArgument(`Another member is called ${name}: choose another name`)
  return members.map((other) => (other === member ? { ...member, name } : other))
}

export const noRoomForNames = (): SealwireError =>
  invalidArgument("This payload format has no room for members' names")
