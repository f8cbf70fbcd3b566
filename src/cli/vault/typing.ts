// Reads a secret from the keyboard. `node:readline` would change pasted text, and ends at Ctrl-Z.
// Each character here stands for one byte, so that the caller can refuse what is not UTF-8.
import { invalidArgument } from '../../internal/options.js'
import { MAX_PAYLOAD_BYTES } from '../../protocols/vault/index.js'
import { warn } from '../terminal.js'

const CTRL_C = '\x03'
const CTRL_D = '\x04'
const CTRL_U = '\x15'
const CTRL_Z = '\x1a'
// eslint-disable-next-line no-control-regex -- Backspace in both its forms, and Ctrl-U
const EDITING_KEY = /([\b\x7f\x15])/
const LAST_CHARACTER = /([\xc2-\xf4][\x80-\xbf]{1,3}|.)$/s
const CONTROL_KEY = /[^\t\n\r -\xff]/
/** The process id that stands for the whole job, which is where a terminal sends its signals. */
const OWN_JOB = 0

/** Gives the keys as they arrive, up to Ctrl-D. A control key with more behind it is part of a paste. */
async function* readKeys(prompt: string): AsyncGenerator<string> {
  const hide = (): void => {
    process.stdin.setRawMode(true)
    warn(prompt)
  }
  hide()
  for await (const keys of process.stdin.setEncoding('latin1') as AsyncIterable<string>) {
    const last = keys.at(-1)
    const isCommand = last === CTRL_C || last === CTRL_D || last === CTRL_Z
    yield isCommand ? keys.slice(0, -1) : keys
    if (!isCommand) continue
    process.stdin.setRawMode(false)
    if (last === CTRL_D) return
    process.kill(OWN_JOB, last === CTRL_C ? 'SIGINT' : 'SIGTSTP')
    hide()
  }
  throw invalidArgument('The terminal closed before Ctrl-D. Nothing was stored')
}

function edited(text: string, keys: string): string {
  if (keys === CTRL_U) return ''
  return EDITING_KEY.test(keys) ? text.replace(LAST_CHARACTER, '') : text + keys
}

/** Reads to the end even if it will be refused, or the rest of the secret would go to the shell. */
async function* readUnseen(what: string): AsyncGenerator<Uint8Array> {
  let text = ''
  for await (const keys of readKeys(`Type ${what}, then Ctrl-D. Nothing is shown`)) {
    for (const part of keys.split(EDITING_KEY))
      if (text.length <= MAX_PAYLOAD_BYTES) text = edited(text, part)
  }
  if (text.length > MAX_PAYLOAD_BYTES)
    throw invalidArgument(`The input is larger than the limit of ${MAX_PAYLOAD_BYTES} bytes`)
  if (CONTROL_KEY.test(text))
    throw invalidArgument(
      'The input has a control key, such as an arrow: type it again and correct with Backspace, or use a file',
    )
  yield Buffer.from(text.replace(/\r\n?/g, '\n'), 'latin1')
}

/** If `path` means the keyboard, gives what is typed there and keeps it off the screen. */
export const typedSecret = (path: string, what: string): AsyncIterable<Uint8Array> | undefined =>
  (path === '-' || path === '/dev/stdin') && process.stdin.isTTY ? readUnseen(what) : undefined
