// What the proxy's two modes have in common.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Telemetry } from '../../messaging/telemetry.js'
import type { Log } from '../log.js'
import type { OpenCalls } from '../open-calls.js'
import type { ReadinessChecks } from '../status-pages.js'
import type { Failure } from './answers.js'

export interface Operation {
  log: Log
  calls: OpenCalls
  telemetry: Telemetry | undefined
}

export interface Side<Config> {
  readonly id: string
  readonly checks: ReadinessChecks
  /** Runs first, also for the status pages. */
  screen?(request: IncomingMessage): Failure | undefined
  handle(request: IncomingMessage, response: ServerResponse): void
  /** Puts all of a configuration in force, or throws and changes nothing. */
  reload(config: Config): Promise<void>
}
