// An invitation is AVP's locator, a full stop, and the inviter's checkpoint. The locator alone does not identify the
// data key, so a host could show a new member a repository that it made up.
import { type Checkpoint, checkpointShape } from './checkpoint.js'
import {
  type RepoAddress,
  type RepoLocator,
  decodeRepoLocator,
  decodeToken,
  encodeRepoLocator,
  encodeToken,
  parseRepoAddress,
} from './federation.js'

export function encodeInvitation(locator: Omit<RepoLocator, 'v'>, checkpoint: Checkpoint): string {
  return `${encodeRepoLocator(locator)}.${encodeToken(checkpointShape, checkpoint, 'The checkpoint')}`
}

/**
 * Reads which repository an invitation is for, and the inviter's checkpoint. It also reads a bare locator or an
 * address, which have no checkpoint.
 */
export function decodeInvitation(invitation: string): RepoAddress & { checkpoint?: Checkpoint } {
  const text = String(invitation)
  if (text.includes('://')) return parseRepoAddress(text)
  const stop = text.indexOf('.')
  if (stop < 0) return decodeRepoLocator(text)
  return {
    ...decodeRepoLocator(text.slice(0, stop)),
    checkpoint: decodeToken(checkpointShape, text.slice(stop + 1), 'The invitation'),
  }
}
