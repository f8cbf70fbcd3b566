// Edits JSON without parsing its values, so that numbers, escapes and order stay as they were written.
// All text here must be valid JSON.
import { endOfString, quoteString, splitJson } from './json-text.js'

const readKey = (quoted: string): string =>
  quoted.includes('\\') ? (JSON.parse(quoted) as string) : quoted.slice(1, -1)

/** An object's members, each as its text. `String(members)` is the object again. */
export class Members extends Map<string, string> {
  /** Anything but an object has none. */
  static of(json: string | undefined): Members {
    const members = new Members()
    if (!json?.trimStart().startsWith('{')) return members
    for (const member of splitJson(json, '{')!) {
      const start = member.indexOf('"')
      const end = endOfString(member, start) + 1
      members.set(readKey(member.slice(start, end)), member.slice(member.indexOf(':', end) + 1).trim())
    }
    return members
  }

  child(name: string): Members {
    return Members.of(this.get(name))
  }

  /** The texts of a member's items. Anything but an array has none. */
  items(name: string): string[] {
    const json = this.get(name)
    return json?.startsWith('[') ? splitJson(json, '[')! : []
  }

  value(name: string): unknown {
    const json = this.get(name)
    return json === undefined ? undefined : JSON.parse(json)
  }

  /** Sets a member to a value, or to other `Members`. `undefined` removes it. */
  put(name: string, value: unknown): this {
    if (value === undefined) this.delete(name)
    else this.set(name, value instanceof Members ? String(value) : JSON.stringify(value))
    return this
  }

  override toString(): string {
    let text = ''
    for (const [name, json] of this) text += `${text && ','}${quoteString(name)}:${json}`
    return `{${text}}`
  }
}

/** Raw line ends are only ever spacing in JSON, and would cut a message in two on a stream of lines. */
export const onOneLine = (json: string): string =>
  json.includes('\n') || json.includes('\r') ? json.replace(/[\r\n]/g, ' ') : json

/** Whether two parsers could read the text differently: it repeats a key, or nests deeper than `maxDepth`. */
export function ambiguityIn(json: string, maxDepth: number): 'repeated' | 'deep' | undefined {
  const open: (Set<string> | undefined)[] = []
  let [start, end] = [0, 0]
  for (let at = 0; at < json.length; at++) {
    const char = json[at]
    if (char === '"') {
      start = at
      end = at = endOfString(json, at)
    } else if (char === ':') {
      // Some parsers turn every lone surrogate into the same character.
      const key = readKey(json.slice(start, end + 1)).toWellFormed()
      const keys = (open[open.length - 1] ??= new Set())
      if (keys.has(key)) return 'repeated'
      keys.add(key)
    } else if (char === '{' || char === '[') {
      if (open.push(undefined) > maxDepth) return 'deep'
    } else if (char === '}' || char === ']') open.pop()
  }
  return undefined
}
