import { randomUUID } from 'node:crypto'
import { expect, vi } from 'vitest'

export const newEntry = (changes: object = {}) => ({
  sender: 'planner',
  messageId: randomUUID(),
  nonce: 'n',
  expiresAtMs: Date.now() + 600_000,
  ...changes,
})

export const newLease = (ms = 300_000) => ({ token: randomUUID(), untilMs: Date.now() + ms })

export const eventually = <T>(check: () => T | Promise<T>) =>
  vi.waitFor(check, { timeout: 60_000, interval: 20 })

export function tally(values: string[]): Record<string, number> {
  const counts: Record<string, number> = {}
  for (const value of values) counts[value] = (counts[value] ?? 0) + 1
  return counts
}

export const coded = (code: string, text = '') =>
  expect.objectContaining({ code, message: expect.stringContaining(text) })
