import { UsageError } from './command.js'

/** Twelve digits or more, since fewer are seconds. */
const UNIX_MS = /^\d{12,15}$/
/** Without a zone, a time would mean different things on different machines. */
const DAY_OR_ZONED_TIME = /^(\d{4}-\d\d-\d\d)([T ][\d:.]+(Z|[+-]\d\d:?\d\d))?$/

export function parseTime(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined
  if (UNIX_MS.test(text)) return Number(text)
  const day = DAY_OR_ZONED_TIME.exec(text)?.[1]
  const timeMs = Date.parse(text)
  // `Date` would take 30 February for a day in March.
  if (day && timeMs >= 0 && new Date(day).toISOString().startsWith(day)) return timeMs
  throw new UsageError(
    `${flag} must be a day, a time with its zone such as 2027-01-31T09:30Z, or Unix milliseconds`,
  )
}
