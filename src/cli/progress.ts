import { stat } from 'node:fs/promises'
import { readFileChunks } from '../internal/node-files.js'
import { prompted } from './terminal.js'

const QUIET_START_MS = 500
const REDRAW_MS = 200
const CLEAR_LINE = '\r\x1b[K'

let isShown = false

/** Call it before writing anything else to the terminal. */
export function clearProgress(): void {
  if (isShown) process.stderr.write(CLEAR_LINE)
  isShown = false
}

async function* showingProgress(path: string, verb: string): AsyncGenerator<Uint8Array> {
  const size =
    path === '-'
      ? 0
      : await stat(path).then(
          (file) => file.size,
          () => 0,
        )
  let drawAt = performance.now() + QUIET_START_MS
  let bytes = 0
  try {
    for await (const chunk of readFileChunks(path)) {
      yield chunk
      bytes += chunk.length
      if (performance.now() < drawAt) continue
      drawAt = performance.now() + REDRAW_MS
      const share = bytes <= size ? ` (${Math.floor((bytes / size) * 100)}%)` : ''
      process.stderr.write(`${CLEAR_LINE}${verb}: ${(bytes / 1e6).toFixed(1)} MB${share}`)
      isShown = true
    }
  } finally {
    clearProgress()
  }
}

/** Streams a file or standard input, with a line of progress when that takes long and someone is watching. */
export function readWithProgress(path: string, verb: string): AsyncIterable<Uint8Array> {
  const isTyped = path === '-' && process.stdin.isTTY
  return process.stderr.isTTY && !isTyped ? showingProgress(path, verb) : readFileChunks(prompted(path))
}
