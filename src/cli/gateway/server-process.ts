import type { ChildProcess } from 'node:child_process'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'

const LAST_OUTPUT_MS = 250

/** The server gets the SDK's short list of harmless variables and those in `passEnv`, and no others. */
export class ServerProcess extends StdioClientTransport {
  constructor([command, ...args]: string[], passEnv: string[]) {
    const passed = passEnv
      .filter((name) => name in process.env)
      .map((name) => [name, process.env[name]!] as const)
    super({ command: command!, args, env: Object.fromEntries(passed) })
  }

  // The SDK waits for the end of the output, which never comes while a child of the dead server holds the pipe.
  override start(): Promise<void> {
    const started = super.start()
    const child = Reflect.get(this, '_process') as ChildProcess | undefined
    child?.once('exit', () => setTimeout(() => child.stdout?.destroy(), LAST_OUTPUT_MS).unref())
    return started
  }
}
