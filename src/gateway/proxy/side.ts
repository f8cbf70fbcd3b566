// What the proxy's two modes have in common.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Telemetry } from '../../messaging/telemetry.js'
import type { Log } from '../log.js'
import type { OpenCalls } from '../open-calls.js'
import type { ReadinessChecks } from '../status-pages.js'
import type { ProxySummary } from '../types.js'

export interface Operation {
  log: Log
  calls: OpenCalls
  telemetry: Telemetry | undefined
}

export interface Side<Config> {
  readonly id: string
  readonly checks: ReadinessChecks
  /** The requests that a status page may answer, if they are for its path. */
  mayGetStatus(request: IncomingMessage): boolean
  handle(request: IncomingMessage, response: ServerResponse): void
  /** Puts all of a configuration in force, or throws and changes nothing. */
  reload(config: Config): Promise<void>
}

export type SideSummary = Omit<ProxySummary, 'mode' | 'host' | 'port'>

/** Other upgrades, such as to HTTP/2, are only offers, and a server may ignore them. */
export const asksForWebSocket = ({ headers }: IncomingMessage): boolean =>
  /websocket/i.test(headers.upgrade ?? '')
