// The real core, with its scratch memory poisoned as it is reserved and its traps recorded.
import { readFileSync } from 'node:fs'
import { useCore } from '../../src/kernel/backend.js'
import { instantiateCore } from '../../src/kernel/wasm/instantiate.js'

// The file has every part in one module, so one instance is all there is to watch.
const BINARY = readFileSync(new URL('../../pkg/sealwire_bg.wasm', import.meta.url))

/** What a parser that reads past its input could take for more of it. */
export const POISONS = [...Buffer.from('"\\019e.}]:, u\0\x01\x1b\x80\xbf\xf0\xff', 'latin1')]

/** Before `start`, for the CRC's folds. */
const HEADROOM_BYTES = 5280
/** After a reservation, for loops that work in whole blocks. */
const SPARE_BYTES = 64
const GUARD_BYTES = 32

let poison = 0

let trap: unknown

// A decoder's own `catch` would turn a trap into an ordinary refusal.
function recordingTraps(call: any) {
  if (typeof call !== 'function') return call
  return (a: number, b: number, c: number, d: number, e: number) => {
    try {
      return call(a, b, c, d, e)
    } catch (error) {
      throw (trap = error)
    }
  }
}

export const core = useCore(
  (imports) =>
    Object.fromEntries(
      Object.entries(instantiateCore(BINARY, imports)).map(([name, call]) => [name, recordingTraps(call)]),
    ) as any,
).core!

/** Where the poison that nothing may overwrite starts. */
let guard = core.start

const reserve = core.reserve.bind(core)
core.reserve = (end) => {
  reserve(end + GUARD_BYTES)
  if (end + SPARE_BYTES <= guard) return
  core.bytes.fill(poison, guard, end + SPARE_BYTES + GUARD_BYTES)
  guard = end + SPARE_BYTES
}

export function poisonScratch(byte: number): void {
  poison = byte
  trap = undefined
  guard = core.start - HEADROOM_BYTES
  core.reserve(core.start)
}

/** What the core did wrong since `poisonScratch`, if anything. */
export function coreFault(): string | undefined {
  if (trap) return `The core trapped: ${trap}`
  for (let at = guard; at < guard + GUARD_BYTES; at++)
    if (core.bytes[at] !== poison) return 'The core wrote past the memory that was reserved'
}
