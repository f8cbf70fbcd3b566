// Where a Cluster keeps a key: "Key distribution model" in the Redis Cluster specification.
import { encodeUtf8 } from '../../internal/utf8.js'
import type { ClusterView } from './client.js'

const SLOTS = 16_384

export function hashTagOf(key: string): string | undefined {
  const start = key.indexOf('{') + 1
  const end = start > 0 ? key.indexOf('}', start) : -1
  return end > start ? key.slice(start, end) : undefined
}

export function slotOf(key: string): number {
  let crc = 0
  for (const byte of encodeUtf8(hashTagOf(key) ?? key)) {
    crc ^= byte << 8
    for (let bit = 0; bit < 8; bit++) crc = ((crc << 1) ^ (crc & 0x8000 ? 0x1021 : 0)) & 0xffff
  }
  return crc % SLOTS
}

/** What to put after `start`, which has no hash tag, to make a key of that slot. Every node finds the same. */
export function suffixForSlot(start: string, slot: number): string {
  let number = 0
  while (slotOf(`${start}{${number}}`) !== slot) number++
  return `{${number}}`
}

/** Each master's highest slot. Resharding tools move the lowest first. */
export function lastSlots(cluster: ClusterView): number[] {
  const byOwner = new Map<string | undefined, number>()
  for (let slot = 0; slot < SLOTS; slot++) byOwner.set(cluster.ownerOf(slot), slot)
  byOwner.delete(undefined)
  return [...byOwner.values()]
}
