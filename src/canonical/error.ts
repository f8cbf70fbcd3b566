import { type ErrorCode, SealwireError } from '../errors.js'

/** Thrown for a value that has no canonical form. */
export class CanonicalSerializationError extends SealwireError {
  override name = 'CanonicalSerializationError'
  /** Where the value is, such as `$.items[3].name`. */
  readonly path: string

  constructor(code: ErrorCode, problem: string, path: string) {
    super(code, `${problem} at ${path.length > 200 ? `${path.slice(0, 200)}...` : path}`)
    this.path = path
  }
}

export function formatPath(steps: readonly (string | number)[]): string {
  const spell = (step: string | number): string =>
    typeof step === 'string' && /^[A-Za-z_$][\w$]*$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`
  return `$${steps.map(spell).join('')}`
}
