import { MAX_DOCUMENT_BYTES } from '../../canonical/outline.js'
import { canonicalizeJson } from '../../canonical/text.js'
import { decodeUtf8 } from '../../internal/utf8.js'
import { JsonTextError } from '../../kernel/json-reader.js'
import { EXIT, type ExitCode, defineCommand } from '../command.js'
import { readFileBytes } from '../files.js'
import { processRecords } from '../stream/process.js'
import { refuseWideText } from '../stream/records.js'
import { forTerminal, print, warn, writeOut } from '../terminal.js'

async function canonicalizeDocument(path: string): Promise<ExitCode> {
  const label = path === '-' ? 'standard input' : path
  const json = await readFileBytes(path, { label, maxBytes: MAX_DOCUMENT_BYTES })
  refuseWideText(json)
  try {
    const canonical = canonicalizeJson(json)
    if (process.stdout.isTTY) print(decodeUtf8(canonical)!)
    else await writeOut(canonical)
    return EXIT.good
  } catch (error) {
    if (!(error instanceof JsonTextError)) throw error
    const line = json.subarray(0, error.offset).reduce((count, byte) => count + Number(byte === 0x0a), 1)
    warn(`line ${line}: ${error.message} (${error.code})`)
    return EXIT.failed
  }
}

async function canonicalizeLines(path: string): Promise<ExitCode> {
  const { refused } = await processRecords({
    path,
    kind: 'text',
    maxBytes: MAX_DOCUMENT_BYTES,
    verb: 'reading',
    handle: (record) => [forTerminal(decodeUtf8(canonicalizeJson(record))!)],
  })
  return refused > 0 ? EXIT.failed : EXIT.good
}

export default defineCommand({
  usage: '[options] [FILE]',
  details: 'Reads FILE or standard input. One document is written without a line end, ready to hash.',
  example: 'sealwire canonicalize order.json | sha256sum',
  operands: [0, 1],
  options: { lines: { help: 'Take each line as a document of its own' } },
  run: ({ lines }, [path = '-']) => (lines ? canonicalizeLines(path) : canonicalizeDocument(path)),
})
