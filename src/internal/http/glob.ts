// Path globs: `**` is any text, `*` any text within a segment, and `?` one character of a segment.

/** Its wildcards, and the texts between them. It must hold no control character. */
export type Glob = readonly string[]

const WILDCARD = /(\*\*?|\?)/
/** These stand for a glob's own `**` and `*` when it is matched as a path, so that only as wide a wildcard takes them. */
const [ANY_TEXT, ANY_NAME] = ['\u0000', '\u0001']

export const toGlob = (text: string): Glob => text.split(WILDCARD).filter(Boolean)

export const countWildcards = (glob: Glob): number => glob.filter((piece) => WILDCARD.test(piece)).length

const endsName = (unit: string | undefined): boolean =>
  unit === undefined || unit === '/' || unit === ANY_TEXT

/** Every place where `piece` can end, if it begins at one of `starts`. Both lists ascend. */
function endsOf(piece: string, path: string, starts: number[]): number[] {
  const ends: number[] = []
  let reached = -1
  for (const start of starts) {
    if (piece === '?') {
      if (!endsName(path[start]) && path[start] !== ANY_NAME)
        ends.push(start + (path.codePointAt(start)! > 0xffff ? 2 : 1))
    } else if (piece !== '*' && piece !== '**') {
      if (path.startsWith(piece, start)) ends.push(start + piece.length)
    } else if (start > reached) {
      ends.push((reached = start))
      while (piece === '*' ? !endsName(path[reached]) : reached < path.length) ends.push(++reached)
    }
  }
  return ends
}

/** Passes over the path once for each piece, and never goes back. */
export function matchesGlob(glob: Glob, path: string): boolean {
  let ends = [0]
  for (let index = 0; index < glob.length && ends.length > 0; index++) {
    if (index === glob.length - 1 && glob[index] === '**') return true
    ends = endsOf(glob[index]!, path, ends)
  }
  return ends.at(-1) === path.length
}

/** True only if `wide` matches every path that `narrow` does. It may miss that for unusual pairs, such as `*?` and `?*`. */
export function includesGlob(wide: Glob, narrow: Glob): boolean {
  const marked = narrow.map((piece) => (piece === '**' ? ANY_TEXT : piece === '*' ? ANY_NAME : piece))
  return matchesGlob(wide, marked.join(''))
}
