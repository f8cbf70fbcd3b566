/** A seeded generator of numbers from 0 to 1, so that every run times the same inputs. */
export function seededRandom(seed: number): () => number {
  return () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32
}

const WORDS = (
  'the report of a quarter shows that revenue grew while costs in every region stayed flat so we should ' +
  'summarise findings compare forecast with actual results and draft an answer for review before release'
).split(' ')
const TOOLS = ['web_search', 'file_read', 'code_exec', 'sql_query', 'calendar_lookup']

export function sentence(random: () => number, words: number): string {
  return Array.from({ length: words }, () => WORDS[Math.floor(random() * WORDS.length)]).join(' ')
}

/** Distinct tool calls as indented JSON, so with quotes and newlines, each of exactly `bytes` bytes of UTF-8. */
export function toolCalls(count: number, bytes: number): string[] {
  const random = seededRandom(bytes)
  const encoder = new TextEncoder()
  return Array.from({ length: count }, (_, id) => {
    let text = `{\n "id": ${id},\n "tool": "${TOOLS[id % TOOLS.length]}"`
    let room = bytes - text.length - 2
    for (let index = 0; ; index++) {
      const member = `,\n "arg${index}": "${sentence(random, 1 + Math.floor(random() * 7))}"`
      const size = encoder.encode(member).length
      if (size > room) break
      text += member
      room -= size
    }
    // Decoding gives a flat string, as a socket or a parser would.
    return new TextDecoder().decode(encoder.encode(`${text}\n${' '.repeat(room)}}`))
  })
}

export function sizeLabel(bytes: number): string {
  if (bytes >= 2 ** 20) return `${bytes / 2 ** 20} MiB`
  return bytes >= 1024 ? `${bytes / 1024} KiB` : `${bytes} B`
}
