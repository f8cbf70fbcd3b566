import { isDeepStrictEqual } from 'node:util'
import { SerialQueue } from '../internal/serial-queue.js'
import type { Log } from './log.js'
import type { OpenCalls } from './open-calls.js'

export interface ReloadParts<Config> {
  /** The configuration that the server started with. */
  first: Config
  /** The settings that only a restart can change. */
  fixed: readonly string[]
  /** Reads the file and puts all of it in force, or throws and changes nothing. */
  load(): Promise<Config>
  calls: OpenCalls
  log: Log
}

/** Gives the function that reloads a server. It tells whether the file was taken, and never rejects. */
export function createReloader<Config extends Record<string, unknown>>(
  parts: ReloadParts<Config>,
): () => Promise<boolean> {
  const { first, fixed, load, calls, log } = parts
  // One at a time, or an older file could overtake a newer one.
  const queue = new SerialQueue(log.error)

  async function reload(): Promise<boolean> {
    try {
      const config = await load()
      calls.cutForbidden()
      // These do not fail the reload, which may be removing a caller.
      const changed = fixed.filter((name) => !isDeepStrictEqual(config[name], first[name]))
      if (changed.length > 0)
        log.add({
          level: 'warn',
          event: 'restart_needed',
          message: `Restart to change ${changed.join(', ')}`,
        })
      log.add({ level: 'info', event: 'reloaded', message: 'The new configuration is in force' })
      return true
    } catch (error) {
      const message = `The old configuration stays in force. ${(error as Error).message}`
      log.add({ level: 'error', event: 'reload_failed', message })
      return false
    }
  }

  return () => queue.run(reload)
}
