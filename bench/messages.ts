/** A seeded generator of numbers from 0 to 1, so that every run times the same inputs. */
export function seededRandom(seed: number): () => number {
  return () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32
}

const WORDS = (
  'the report of a quarter shows that revenue grew while costs in every region stayed flat so we should ' +
  'summarise findings compare forecast with actual results and draft an answer for review before release'
).split(' ')

export function sentence(random: () => number, words: number): string {
  return Array.from({ length: words }, () => WORDS[Math.floor(random() * WORDS.length)]).join(' ')
}

export function sizeLabel(bytes: number): string {
  if (bytes >= 2 ** 20) return `${bytes / 2 ** 20} MiB`
  return bytes >= 1024 ? `${bytes / 1024} KiB` : `${bytes} B`
}
