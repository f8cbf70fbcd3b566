import { createInterface } from 'node:readline'
import { warn } from '../terminal.js'

async function* readUnseen(what: string): AsyncGenerator<Uint8Array> {
  // With no output, the lines can be edited and are not shown.
  const keyboard = createInterface({ input: process.stdin, terminal: true, historySize: 0 })
  // Ctrl-C now arrives as a key, and would end the input as Ctrl-D does.
  keyboard.on('SIGINT', () => process.kill(process.pid, 'SIGINT'))
  warn(`Type ${what}, then Enter and Ctrl-D. Nothing is shown`)
  try {
    for await (const line of keyboard) yield Buffer.from(`${line}\n`)
  } finally {
    keyboard.close()
  }
}

/** If `path` means the keyboard, gives what is typed there and keeps it off the screen. */
export const typedSecret = (path: string, what: string): AsyncIterable<Uint8Array> | undefined =>
  path === '-' && process.stdin.isTTY ? readUnseen(what) : undefined
