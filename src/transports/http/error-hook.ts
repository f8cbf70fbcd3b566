import { invalidArgument } from '../../support/options.js'

/** Hears of a failure on this side that was answered with a 500, and that no framework will see. */
export type ErrorHook = (error: unknown) => void

export function requireErrorHook(onError: ErrorHook = (error) => console.error(error)): ErrorHook {
  if (typeof onError === 'function') return onError
  throw invalidArgument('onError must be a function')
}
