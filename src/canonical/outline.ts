// Walks a value, refusing what JSON cannot hold, and outlines its canonical form for the kernel.
import type { ErrorCode } from '../errors.js'
import { MAX_JSON_DEPTH } from '../kernel/json-reader.js'
import { CLOSE_BRACE, CLOSE_BRACKET, COLON, COMMA, OPEN_BRACE, OPEN_BRACKET } from '../internal/json-text.js'
import { CanonicalSerializationError, formatPath } from './error.js'
import { packedSize } from './openings.js'
import { shapeOf } from './shapes.js'
import { TapeWriter } from './tape-writer.js'

/**
 * The rules by which numbers are written. `rfc8785` follows the RFC. `integers`, which advisories use, writes a
 * bigint as bare digits and refuses a fraction.
 */
export type Profile = 'rfc8785' | 'integers'

export const MAX_DOCUMENT_BYTES = 64 * 1_048_576
/**
 * Stops the walk once a document is far too large. An outline is about twice the size of its JSON, or five times
 * if it is all small numbers.
 */
const MAX_OUTLINE_SIZE = MAX_DOCUMENT_BYTES * 2
/** Cycles are looked for only at every eighth level, which still finds them and keeps ordinary documents fast. */
const CYCLE_CHECK_INTERVAL = 8

/**
 * Thrown for a value with no canonical form. Each level adds its step to the path as it unwinds, so valid input
 * builds no path.
 */
class UnwritableValue {
  readonly steps: (string | number)[] = []
  readonly code: ErrorCode
  readonly problem: string
  readonly depth: number | undefined

  constructor(code: ErrorCode, problem: string, depth?: number) {
    this.code = code
    this.problem = problem
    this.depth = depth
  }
}

function withPathStep(step: string | number, error: unknown): unknown {
  if (error instanceof UnwritableValue) error.steps.unshift(step)
  return error
}

function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null
  if (prototype === Object.prototype || prototype === null) return true
  // Another realm has its own Object.prototype.
  return Object.getPrototypeOf(prototype) === null && prototype.constructor?.name === 'Object'
}

/** Up to this length, copying plain text here beats leaving it to the kernel. */
const SHORT_TEXT_UNITS = 12

export class Outliner {
  readonly tape = new TapeWriter()
  #integersOnly = false
  readonly #ancestors: unknown[] = []

  /** Throws `CanonicalSerializationError`. An error from a getter passes through. Either leaves it unfit for reuse. */
  outline(value: unknown, profile: Profile): void {
    this.#integersOnly = profile === 'integers'
    try {
      this.#value(value, 0)
    } catch (error) {
      if (!(error instanceof UnwritableValue)) throw error
      throw new CanonicalSerializationError(
        error.code,
        error.problem,
        formatPath(error.steps.slice(0, error.depth)),
      )
    }
  }

  #value(value: unknown, depth: number): void {
    if (typeof value === 'string') this.#string(value)
    else if (typeof value === 'number') this.#number(value)
    else if (typeof value === 'boolean' || value === null) this.tape.literal(value)
    else if (typeof value === 'object') this.#container(value, depth)
    else if (typeof value === 'bigint' && this.#integersOnly) this.tape.ascii(`${value}`)
    else throw new UnwritableValue('unsupported_value', `JSON has no ${typeof value}`)
    if (this.tape.length + this.tape.text.length > MAX_OUTLINE_SIZE) {
      throw new UnwritableValue('too_large', `The document is well past ${MAX_DOCUMENT_BYTES} bytes`)
    }
  }

  #string(text: string): void {
    if (text.length <= SHORT_TEXT_UNITS && this.tape.plainString(text)) return
    if (!text.isWellFormed()) throw new UnwritableValue('lone_surrogate', 'Lone surrogate in the string')
    this.tape.string(text)
  }

  #number(value: number): void {
    if (!Number.isFinite(value)) throw new UnwritableValue('invalid_number', `JSON has no ${value}`)
    if (this.#integersOnly && !Number.isInteger(value))
      throw new UnwritableValue('invalid_number', 'A fraction is not allowed')
    this.tape.number(value)
  }

  #container(value: object, depth: number): void {
    this.#ancestors[depth] = value
    if (depth > 0 && depth % CYCLE_CHECK_INTERVAL === 0) this.#checkDescent(depth)
    if (Array.isArray(value)) this.#array(value, depth + 1)
    else if (isPlain(value)) this.#object(value as Record<string, unknown>, depth + 1)
    else throw new UnwritableValue('unsupported_value', 'Only plain objects and arrays are JSON')
    this.#ancestors[depth] = undefined
  }

  #checkDescent(depth: number): void {
    const ancestors = this.#ancestors
    if (ancestors.indexOf(ancestors[depth]!) < depth) {
      const firstRepeat = ancestors.findIndex((ancestor, index) => ancestors.indexOf(ancestor) < index)
      throw new UnwritableValue('cycle', 'A value contains itself', firstRepeat)
    }
    if (depth >= MAX_JSON_DEPTH)
      throw new UnwritableValue('too_deep', `Nesting deeper than ${MAX_JSON_DEPTH} levels`)
  }

  #array(items: unknown[], depth: number): void {
    this.tape.byte(OPEN_BRACKET)
    let index = 0
    try {
      for (; index < items.length; index++) {
        if (index > 0) this.tape.byte(COMMA)
        this.#value(items[index], depth)
      }
    } catch (error) {
      throw withPathStep(index, error)
    }
    this.tape.byte(CLOSE_BRACKET)
  }

  #object(members: Record<string, unknown>, depth: number): void {
    const keys = Object.keys(members)
    if (keys.length === 0) return this.tape.ascii('{}')
    const { sorted, openings } = shapeOf(keys)
    let index = 0
    try {
      for (let next = 0; index < sorted.length; index++) {
        const length = openings ? openings[next]! | 0 : 0
        if (length > 0) this.tape.packed(openings!, next + 1, length)
        else this.#opening(sorted[index]!, index)
        next += packedSize(length)
        this.#value(members[sorted[index]!], depth)
      }
    } catch (error) {
      throw withPathStep(sorted[index]!, error)
    }
    this.tape.byte(CLOSE_BRACE)
  }

  #opening(key: string, index: number): void {
    this.tape.byte(index === 0 ? OPEN_BRACE : COMMA)
    this.#string(key)
    this.tape.byte(COLON)
  }
}
