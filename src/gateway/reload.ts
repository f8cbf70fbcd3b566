import { isDeepStrictEqual } from 'node:util'
import { SerialQueue } from '../internal/serial-queue.js'
import type { Log } from './log.js'

export interface ReloadParts<Config, Source> {
  /** The configuration that the server started with. */
  first: Config
  /** The settings that only a restart can change. */
  fixed: readonly string[]
  /** Puts all of a configuration in force and ends what it forbids, or throws and changes nothing. */
  load(source: Source): Promise<Config>
  log: Log
}

/** Gives the function that reloads a server. It tells whether the file was taken, and never rejects. */
export function createReloader<Config extends object, Source = void>(
  parts: ReloadParts<Config, Source>,
): (source: Source) => Promise<boolean> {
  const { first, fixed, load, log } = parts
  // One at a time, or an older file could overtake a newer one.
  const queue = new SerialQueue(log.error)

  async function reload(source: Source): Promise<boolean> {
    try {
      const config = await load(source)
      // These do not fail the reload, which may be removing a caller.
      const changed = fixed.filter(
        (name) => !isDeepStrictEqual(config[name as keyof Config], first[name as keyof Config]),
      )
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

  return (source) => {
    // A source that fails is reported in its turn, and must not count as unhandled until then.
    Promise.resolve(source).catch(() => {})
    return queue.run(() => reload(source))
  }
}
