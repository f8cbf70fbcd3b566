import { SealwireError } from '../errors.js'
import { DEFAULT_MAX_BYTES, LARGEST_MESSAGE_BYTES, MAX_ID_LENGTH, MAX_TTL_MS } from './limits.js'

export function invalidArgument(message: string): SealwireError {
  return new SealwireError('invalid_argument', message)
}

/** Names a wrong value without echoing text, which could be a secret in the wrong place. */
export function describeValue(value: unknown): string {
  if (typeof value === 'number' || value === undefined || value === null) return String(value)
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`
}

export interface IntegerRange {
  /** Defaults to 1. */
  min?: number
  max?: number
  unit?: string
}

/** Returns a whole number in range, or throws an error that names the option and its unit. */
export function requireInteger(name: string, value: unknown, range: IntegerRange = {}): number {
  const { min = 1, max = Number.MAX_SAFE_INTEGER, unit } = range
  if (typeof value === 'number' && Number.isInteger(value) && value >= min && value <= max) return value
  const hint = typeof value === 'string' ? '; convert it with Number()' : ''
  const kind = unit ? `a whole number of ${unit}` : 'a whole number'
  throw invalidArgument(`${name} must be ${kind} from ${min} to ${max}, got ${describeValue(value)}${hint}`)
}

export function requireBoolean(name: string, value: unknown): boolean {
  if (typeof value === 'boolean') return value
  throw invalidArgument(`${name} must be true or false`)
}

/**
 * A clock in Unix milliseconds.
 *
 * @inline
 */
export type Clock = () => number

/** Wraps a user's clock without reading it. NaN would pass every comparison, so each reading is checked. */
export function checkedClock(now: Clock | undefined): Clock {
  if (now === undefined) return () => Date.now()
  if (typeof now !== 'function')
    throw invalidArgument('now must be a function that returns Unix milliseconds')
  return () => {
    const reading: unknown = now()
    if (typeof reading === 'number' && reading >= 0 && reading <= Number.MAX_SAFE_INTEGER)
      return Math.floor(reading)
    throw invalidArgument(`The clock must give Unix milliseconds, got ${describeValue(reading)}`)
  }
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

export function isBlank(text: unknown): boolean {
  if (typeof text !== 'string') return true
  const first = text.charCodeAt(0)
  return !(first > 0x20 && first < 0x7f) && text.trim() === ''
}

/** Checks a name that the caller chose: of a sender, a recipient or a key. */
export function requireId(name: string, id: unknown): string {
  if (typeof id === 'string' && !isBlank(id) && id.length <= MAX_ID_LENGTH && id.isWellFormed()) return id
  throw invalidArgument(
    `${name} must be well-formed text, not blank, of at most ${MAX_ID_LENGTH} characters, got ${describeValue(id)}`,
  )
}

export const requireTtl = (ttlMs: unknown): number =>
  requireInteger('ttlMs', ttlMs, { max: MAX_TTL_MS, unit: 'milliseconds' })

export const requireMaxBytes = (maxBytes: unknown = DEFAULT_MAX_BYTES): number =>
  requireInteger('maxBytes', maxBytes, { max: LARGEST_MESSAGE_BYTES, unit: 'bytes' })

export function requireFunction<T>(name: string, value: T | undefined): T {
  if (typeof value === 'function') return value
  throw invalidArgument(`${name} must be a function`)
}

export const optionalFunction = <T>(name: string, value: T | undefined): T | undefined =>
  value === undefined ? undefined : requireFunction(name, value)

/**
 * Receives an error that no caller would otherwise see.
 *
 * @inline
 */
export type ErrorHook = (error: unknown) => void

export const requireErrorHook = (onError: ErrorHook = (error) => console.error(error)): ErrorHook =>
  requireFunction('onError', onError)
