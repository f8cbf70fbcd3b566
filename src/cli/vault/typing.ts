// Reads a secret from the keyboard. `node:readline` would change pasted text, and ends at Ctrl-Z.
import { invalidArgument } from '../../internal/options.js'
import { warn } from '../terminal.js'

const CTRL_C = '\x03'
const CTRL_D = '\x04'
const CTRL_U = '\x15'
const CTRL_Z = '\x1a'
const BACKSPACES = '\b\x7f'
/** A longer line is handed over in parts, so that the reader's limit of size holds. */
const MAX_LINE_BYTES = 65_536
/** The process id that stands for the whole job, which is where a terminal sends its signals. */
const OWN_JOB = 0

/** Each character stands for one byte, so that the reader can refuse what is not UTF-8. */
async function* readKeys(prompt: string): AsyncGenerator<string> {
  const hide = (): void => {
    process.stdin.setRawMode(true)
    warn(prompt)
  }
  hide()
  for await (const keys of process.stdin.setEncoding('latin1') as AsyncIterable<string>) {
    for (const key of keys) {
      if (key !== CTRL_C && key !== CTRL_D && key !== CTRL_Z) {
        yield key
        continue
      }
      process.stdin.setRawMode(false)
      if (key === CTRL_D) return
      process.kill(OWN_JOB, key === CTRL_C ? 'SIGINT' : 'SIGTSTP')
      hide()
    }
  }
  throw invalidArgument('The terminal closed before Ctrl-D. Nothing was stored')
}

async function* readUnseen(what: string): AsyncGenerator<Uint8Array> {
  let line = ''
  let previous = ''
  let hasControlKey = false
  for await (const key of readKeys(`Type ${what}, then Ctrl-D. Nothing is shown`)) {
    if (BACKSPACES.includes(key)) line = line.replace(/[^\x80-\xbf]?[\x80-\xbf]{0,3}$/, '')
    else if (key === CTRL_U) line = ''
    else if (key === '\r' || key === '\n') line += previous + key === '\r\n' ? '' : '\n'
    else if (key < ' ' && key !== '\t') hasControlKey = true
    else line += key
    previous = key
    if (key !== '\r' && key !== '\n' && line.length < MAX_LINE_BYTES) continue
    yield Buffer.from(line, 'latin1')
    line = ''
  }
  // Only now, or the rest of the secret would go to the shell.
  if (hasControlKey)
    throw invalidArgument(
      'A control key was typed, such as an arrow: type it again, and correct with Backspace',
    )
  yield Buffer.from(line, 'latin1')
}

/** If `path` means the keyboard, gives what is typed there and keeps it off the screen. */
export const typedSecret = (path: string, what: string): AsyncIterable<Uint8Array> | undefined =>
  (path === '-' || path === '/dev/stdin') && process.stdin.isTTY ? readUnseen(what) : undefined
