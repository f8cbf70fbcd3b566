// An MCP server on stdio, in a process group of its own, so that whatever it starts ends with it.
import type { ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import spawn from 'cross-spawn'
import { SealwireError } from '../../errors.js'
import { sleep, withDeadline } from '../../internal/deadline.js'
import { Watchdog } from '../../internal/watchdog.js'
import type { ServerEvents, TextTransport } from '../../mcp/gateway/text-transport.js'
import type { CommandServer } from '../config.js'
import { readMessageLines } from './message-lines.js'

export interface ProcessOptions {
  maxResultBytes: number
  /** How long it may leave its input unread while it says nothing. */
  stallMs: number
  /** Gets each line of its standard error. Without it, that is the gateway's own. */
  onOutput: ((line: string) => void) | undefined
}

const IS_WINDOWS = process.platform === 'win32'
/** What a server gets of the environment unasked. */
const HARMLESS_VARIABLES = (
  IS_WINDOWS
    ? 'APPDATA HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PROCESSOR_ARCHITECTURE PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE'
    : 'HOME LOGNAME PATH SHELL TERM USER'
).split(' ')

/** How long the output of a server that has exited is still read. Its children can keep that open for ever. */
const LAST_OUTPUT_MS = 250
/** How long it gets after the end of its input, and again after SIGTERM. */
const EXIT_MS = 2000
const MAX_OUTPUT_LINE_BYTES = 262_144
const MAX_UNWRITTEN_BYTES = 32 * 1_048_576

export class ServerProcess implements TextTransport {
  readonly #server: CommandServer
  readonly #options: ProcessOptions
  #child: ChildProcess | undefined
  #events: ServerEvents | undefined
  #exited: Promise<unknown> | undefined
  #stall: Watchdog | undefined

  constructor(server: CommandServer, options: ProcessOptions) {
    this.#server = server
    this.#options = options
  }

  async start(events: ServerEvents): Promise<void> {
    const { command, args = [], cwd, env, passEnv = [] } = this.#server
    const { maxResultBytes, onOutput } = this.#options
    const passed = [...HARMLESS_VARIABLES, ...passEnv].map((name) => [name, process.env[name]] as const)
    const child = spawn(command, args, {
      cwd,
      env: { ...Object.fromEntries(passed), ...env },
      stdio: ['pipe', 'pipe', onOutput ? 'pipe' : 'inherit'],
      detached: !IS_WINDOWS,
      windowsHide: true,
    })
    this.#child = child
    this.#events = events
    this.#exited = new Promise((resolve) => child.once('exit', resolve).on('error', resolve))
    await once(child, 'spawn')
    const read = readMessageLines(maxResultBytes, {
      onText: events.onText,
      onOversized: (id, isCall) => events.onOversized(isCall ? undefined : id, maxResultBytes),
    })
    child.stdout!.on('data', (chunk: Buffer) => {
      this.#stall?.reset()
      read(chunk)
    })
    if (onOutput) {
      const readOutput = readMessageLines(MAX_OUTPUT_LINE_BYTES, { onText: onOutput, onOversized() {} })
      child.stderr!.on('data', readOutput).on('end', () => readOutput(undefined))
    }
    child.stdout!.once('close', () => events.onClose())
    // It has closed its input, which happens a moment before most exits.
    child.stdin!.on('error', () => setTimeout(events.onClose, LAST_OUTPUT_MS).unref())
    child.stdin!.on('drain', () => this.#stopWatching())
    child.once('exit', () => setTimeout(() => child.stdout!.destroy(), LAST_OUTPUT_MS).unref())
  }

  async send(text: string): Promise<void> {
    const input = this.#child!.stdin!
    if (input.writableLength > MAX_UNWRITTEN_BYTES)
      throw new SealwireError('busy', 'The MCP server is behind with its input')
    // What is sent in one tick goes out in one write.
    if (!input.writableCorked) {
      input.cork()
      process.nextTick(() => input.uncork())
    }
    if (!input.write(`${text}\n`, () => this.#stall?.reset())) this.#stall ??= this.#watch()
  }

  async close(): Promise<void> {
    this.#stopWatching()
    const child = this.#child
    if (child?.pid === undefined) return
    const waitForExit = (): Promise<unknown> =>
      withDeadline(this.#exited!, EXIT_MS, 'Exiting').catch(() => {})
    child.stdin!.end()
    await waitForExit()
    if (this.#signal('SIGTERM')) await this.#waitForGroup()
    this.#signal('SIGKILL')
    await waitForExit()
    child.stdin!.destroy()
    child.stdout!.destroy()
    child.stderr?.destroy()
  }

  async #waitForGroup(): Promise<void> {
    for (let waitedMs = 0; waitedMs < EXIT_MS && this.#signal(0); waitedMs += 25) await sleep(25)
  }

  /** Gives `false` if nobody is left to get it. */
  #signal(signal: NodeJS.Signals | 0): boolean {
    try {
      return IS_WINDOWS ? this.#child!.kill(signal) : process.kill(-this.#child!.pid!, signal)
    } catch {
      return false
    }
  }

  #watch(): Watchdog {
    const onExpiry = (): void => this.#events!.onClose('has stopped reading its input')
    return new Watchdog({ intervalMs: this.#options.stallMs / 4, intervals: 4, onExpiry }).start()
  }

  #stopWatching(): void {
    this.#stall?.stop()
    this.#stall = undefined
  }
}
