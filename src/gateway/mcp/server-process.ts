import type { ChildProcess } from 'node:child_process'
import { type JSONRPCMessage, STDIO_DEFAULT_MAX_BUFFER_SIZE } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { tooLarge } from '../../internal/fault.js'
import { LARGEST_MESSAGE_BYTES } from '../../internal/limits.js'
import { exceedsUtf8Length } from '../../internal/utf8.js'

/** How long the output of a server that has exited is still read. */
const LAST_OUTPUT_MS = 250
/** A server whose read buffer overflows hangs up on every caller. That buffer holds a line and one more chunk. */
const MAX_LINE_BYTES = STDIO_DEFAULT_MAX_BUFFER_SIZE - 131_072

/** The server gets the SDK's short list of harmless variables and those in `passEnv`, and no others. */
export class ServerProcess extends StdioClientTransport {
  constructor([command, ...args]: readonly string[], passEnv: string[]) {
    const passed = passEnv
      .filter((name) => name in process.env)
      .map((name) => [name, process.env[name]!] as const)
    super({ command: command!, args, env: Object.fromEntries(passed), maxBufferSize: LARGEST_MESSAGE_BYTES })
  }

  // A request can grow after its size was checked: 1e20 is written out in 21 digits.
  override async send(message: JSONRPCMessage): Promise<void> {
    if (exceedsUtf8Length(JSON.stringify(message), MAX_LINE_BYTES)) throw tooLarge(MAX_LINE_BYTES).toError()
    await super.send(message)
  }

  // The SDK reports a dead server only when its output ends, and a child of the server can keep that open for ever.
  // No public API tells of the exit, so this reads the private `_process`. A test fails if that field goes.
  override start(): Promise<void> {
    const started = super.start()
    const child = Reflect.get(this, '_process') as ChildProcess | undefined
    child?.once('exit', () => setTimeout(() => child.stdout?.destroy(), LAST_OUTPUT_MS).unref())
    return started
  }
}
