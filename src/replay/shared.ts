// What the stores that several nodes share have in common.
import { MAX_TTL_MS } from '../internal/limits.js'
import { requireInteger } from '../internal/options.js'
import type { ClaimStatus, ReplayEntry } from './store.js'

/**
 * Entries are kept this long after their messages expire. A node with a slow clock still accepts the message then,
 * and must find the entry.
 */
export const CLOCK_GRACE_MS = 60_000

/** An entry's date. One that gives none is taken to be as old as it can be. */
export const dateOf = ({ timestampMs, expiresAtMs }: ReplayEntry): number =>
  timestampMs ?? expiresAtMs - MAX_TTL_MS

export const isClaimed = (status: ClaimStatus): boolean =>
  status === 'claimed' || status === 'claimed_uncertain'

const NEEDS_NO_ESCAPE = /^[\w.-]*\|[\w.-]*\|[\w.-]*$/

/** 7h3's key. It is ASCII, and has no braces that would choose a slot in a Redis Cluster. */
export function replayKey({ sender, messageId, nonce }: ReplayEntry): string {
  const key = `${sender}|${messageId}|${nonce}`
  // Most ids need no escaping, and the test is much quicker than the calls.
  return NEEDS_NO_ESCAPE.test(key) ? key : [sender, messageId, nonce].map(encodeURIComponent).join('|')
}

export const requireSenderCapacity = (entries: number = 16_000_000): number =>
  requireInteger('senderCapacity', entries, { unit: 'entries' })
