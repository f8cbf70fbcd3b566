/** FNV-1a, with the high bits mixed in. It decides where entries are stored, so it can never change. */
export function placementHash(text: string): number {
  let state = 0x811c9dc5
  for (let index = 0; index < text.length; index++)
    state = Math.imul(state ^ text.charCodeAt(index), 0x01000193)
  return (state ^ (state >>> 16)) >>> 0
}
