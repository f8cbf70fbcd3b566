import type { Scratch } from '../kernel.js'

let memory = /* @__PURE__ */ new Uint8Array(0)

/** The pure kernel's working memory, with room for `length` bytes. Growing it drops what it held. */
export function scratch(length: number): Scratch {
  if (memory.length < length) memory = new Uint8Array(Math.ceil(length * 1.25))
  return memory
}
