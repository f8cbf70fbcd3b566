import { decodeUtf8 } from '../../internal/utf8.js'
import { canonicalizeFile, canonicalizeStream } from '../../platform/node/index.js'
import { EXIT, type ExitCode, defineCommand } from '../command.js'
import { readWithProgress } from '../progress.js'
import { printResults, warnOfRefusal } from '../results.js'
import { forTerminal, print, prompted, writeOut } from '../terminal.js'

async function canonicalizeDocument(path: string): Promise<ExitCode> {
  const result = await canonicalizeFile(prompted(path))
  if (!result.ok) warnOfRefusal(result)
  else if (process.stdout.isTTY) print(decodeUtf8(result.value)!)
  else await writeOut(result.value)
  return result.ok ? EXIT.good : EXIT.failed
}

async function canonicalizeLines(path: string): Promise<ExitCode> {
  const lines = canonicalizeStream(readWithProgress(path, 'reading'))
  const { refused } = await printResults(lines, (line) => forTerminal(decodeUtf8(line)!))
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
