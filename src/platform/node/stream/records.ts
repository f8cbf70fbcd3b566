// Cuts a stream of bytes into records, a chunk at a time. A record is a line, a frame, or the whole input.
import { type Fault, tooLarge } from '../../../internal/fault.js'
import { GrowingBuffer } from '../../../internal/growing-buffer.js'
import { type Line, LineSplitter } from '../../../internal/lines.js'
import { invalidArgument } from '../../../internal/options.js'
import { isJsonSpace } from '../../../internal/json-text.js'
import { FrameSplitter } from './frame-splitter.js'

/** `undefined` stands for a blank line, which is skipped but numbered. */
export type InputRecord = Uint8Array | Fault | undefined

/** `text` is always lines. `json` may also be one indented document, and `wire` anything that a sender writes. */
export type InputKind = 'text' | 'json' | 'wire'

export type Unit = 'line' | 'frame' | 'input'

export interface RecordGroup {
  unit: Unit
  records: InputRecord[]
}

interface Splitter {
  unit: Unit
  push(chunk: Uint8Array): InputRecord[]
  end(): InputRecord[]
}

const CARRIAGE_RETURN = 0x0d
const BOM = /* @__PURE__ */ Buffer.from('\ufeff')
const SNIFFED_BYTES = 8

function lineSplitter(maxBytes: number): Splitter {
  const splitter = new LineSplitter(maxBytes + BOM.length + 1)
  function toRecord(line: Line): InputRecord {
    if (!line) return tooLarge(maxBytes)
    // Files joined with `cat` have a byte order mark on later lines too.
    if (line[0] === BOM[0] && BOM.equals(line.subarray(0, BOM.length))) line = line.subarray(BOM.length)
    if (line[line.length - 1] === CARRIAGE_RETURN) line = line.subarray(0, -1)
    if (line.length > maxBytes) return tooLarge(maxBytes)
    return line.every(isJsonSpace) ? undefined : line
  }
  return {
    unit: 'line',
    push: (chunk) => splitter.push(chunk).map(toRecord),
    end: () => splitter.end().map(toRecord),
  }
}

function wholeInput(maxBytes: number): Splitter {
  const held = new GrowingBuffer(maxBytes)
  let isTooLarge = false
  return {
    unit: 'input',
    push(chunk) {
      isTooLarge ||= !held.append(chunk)
      return []
    },
    end: () => [isTooLarge ? tooLarge(maxBytes) : held.take()],
  }
}

/** UTF-16 starts with its byte order mark, or has a zero in its first ASCII character. */
export function refuseWideText([first = 1, second]: Uint8Array): void {
  if (first >= 0xfe || first === 0 || second === 0)
    throw invalidArgument('The input is not UTF-8 text: save it as UTF-8')
}

function splitterFor(start: Buffer, kind: InputKind, maxBytes: number): Splitter {
  const text = start.toString('latin1', 0, 64)
  if (kind === 'wire' && text.startsWith('AATP')) return new FrameSplitter()
  // The binary format, or a CBOR map.
  if (kind === 'wire' && /^(AIPB|[\xa0-\xbf])/.test(text)) return wholeInput(maxBytes)
  refuseWideText(start)
  if (!start.includes('\n') && start.subarray(0, -1).includes(CARRIAGE_RETURN))
    throw invalidArgument('Lines must end with LF or CRLF, not with CR alone')
  const isIndented = kind !== 'text' && /^(\xef\xbb\xbf)?\s*[{[] *\r?\n\s/.test(text)
  return isIndented ? wholeInput(maxBytes) : lineSplitter(maxBytes)
}

export async function* readRecords(
  chunks: AsyncIterable<Uint8Array>,
  kind: InputKind,
  maxBytes: number,
): AsyncGenerator<RecordGroup> {
  let start = Buffer.alloc(0)
  let splitter: Splitter | undefined
  for await (let chunk of chunks) {
    if (typeof chunk === 'string')
      throw invalidArgument('input must give bytes, not text: set no encoding on it')
    if (!splitter) {
      chunk = start = Buffer.concat([start, chunk])
      if (start.length < SNIFFED_BYTES && kind !== 'text') continue
      splitter = splitterFor(start, kind, maxBytes)
    }
    yield { unit: splitter.unit, records: splitter.push(chunk) }
  }
  if (!splitter) {
    splitter = splitterFor(start, kind, maxBytes)
    yield { unit: splitter.unit, records: splitter.push(start) }
  }
  yield { unit: splitter.unit, records: splitter.end() }
}
