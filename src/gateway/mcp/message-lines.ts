// MCP over stdio: one message on each line.
import { parseJson } from '../../internal/json.js'
import { LineSplitter } from '../../internal/lines.js'
import { decodeUtf8 } from '../../internal/utf8.js'
import type { RequestId } from '../../mcp/sdk-types.js'

export interface LineHandlers {
  /** Blank lines are left out. One that is not UTF-8 has U+FFFD for its bad bytes, as the SDKs would read it. */
  onText(text: string): void
  /** A line past the limit. It has an `id` if one could be found, and `isCall` if it names a method. */
  onOversized(id: RequestId | undefined, isCall: boolean): void
}

/** How much of each end of a line is kept. A message has one large member, so its id is at one of them. */
const END_BYTES = 2048
const SMALL_MEMBER = String.raw`\s*"(?:jsonrpc|id|method)"\s*:\s*(?:"(?:[^"\\]|\\.)*"|-?\d+)\s*`
const LEADING = new RegExp(String.raw`^\s*\{((?:${SMALL_MEMBER},)*)`)
const TRAILING = new RegExp(String.raw`((?:,${SMALL_MEMBER})*)\}\s*$`)

/** Gives the function that takes each chunk of a stream, and `undefined` at its end. */
export function readMessageLines(
  maxBytes: number,
  handlers: LineHandlers,
): (chunk: Buffer | undefined) => void {
  /** Both ends of the line that is being dropped. */
  let [head, tail] = [Buffer.alloc(0), Buffer.alloc(0)]
  const splitter = new LineSplitter(maxBytes, (part) => {
    if (head.length < END_BYTES) head = Buffer.concat([head, part.subarray(0, END_BYTES)])
    tail = Buffer.concat([tail, part.subarray(-END_BYTES)]).subarray(-END_BYTES)
  })

  function reportOversized(): void {
    const [leading = '', trailing = ''] = [LEADING.exec(String(head))?.[1], TRAILING.exec(String(tail))?.[1]]
    const { id, method } = (parseJson(`{${leading}"":0${trailing}}`) ?? {}) as {
      id?: RequestId
      method?: string
    }
    head = tail = Buffer.alloc(0)
    handlers.onOversized(id, method !== undefined)
  }

  return (chunk) => {
    // Of the lines in one chunk, only the first can be too long, since the limit is far above a chunk's size.
    for (const line of chunk ? splitter.push(chunk) : splitter.end()) {
      const text = line && (decodeUtf8(line) ?? Buffer.from(line).toString()).trim()
      if (text === undefined) reportOversized()
      else if (text !== '') handlers.onText(text)
    }
  }
}
