import { UsageError } from './command.js'

export function parseTime(flag: string, text: string | undefined): number | undefined {
  if (text === undefined) return undefined
  // Without a zone, a time would mean different things on different machines.
  const day = /^(\d{4}-\d\d-\d\d)(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.exec(text)?.[1]
  const timeMs = Date.parse(text)
  // `Date` would take 30 February for a day in March.
  if (day && timeMs >= 0 && new Date(day).toISOString().startsWith(day)) return timeMs
  throw new UsageError(
    `${flag} must be a day or a time with its zone, such as 2027-01-31 or 2027-01-31T09:30Z`,
  )
}
