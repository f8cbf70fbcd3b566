// A misspelt option would otherwise be ignored, and its default used without a word.
import { BoundedMap } from './bounded-map.js'
import { describeValue, invalidArgument } from './options.js'

/** Every option of a function, each with the other names that people know it by, such as 7h3's. */
export type OptionNames<Options> = Record<keyof Options, readonly string[]>

const UNIT = /(in)?(ms|millis|(milli)?seconds|secs?|minutes|mins?|hours|days|bytes|[km]i?b|size|s)$/
const SECRECY = /(en|de)crypt|^recipient.*key/i
const NAMES_REMEMBERED = 64

/** Drops letter case, separators and the unit: `ttl`, `TTL_SECONDS` and `ttlMs` all give `ttl`. */
const stemOf = (name: string): string => name.toLowerCase().replace(/[_-]/g, '').replace(UNIT, '')

/** Whether one letter is added, missing, changed or swapped with the next. A long name may have two in a row. */
export function isTypo(given: string, option: string): boolean {
  const shorter = Math.min(given.length, option.length)
  let start = 0
  let end = 0
  while (start < shorter && given[start] === option[start]) start++
  while (start + end < shorter && given.at(-1 - end) === option.at(-1 - end)) end++
  const differing = Math.max(given.length, option.length) - start - end
  const isSwap = given[start] === option[start + 1] && given[start + 1] === option[start]
  return isSwap ? differing <= 2 : option.length > 3 && differing <= (option.length > 7 ? 2 : 1)
}

/** Where an option belongs, if ignoring it would let in what the user meant to refuse, or show what they meant to hide. */
function placeOf(name: string, value: unknown, isParty: unknown): string | undefined {
  if (/^(policy|check)$/.test(name) && typeof value === 'function')
    return 'pass it as policy to createReceiver() or createSender()'
  if (SECRECY.test(name) || (isParty && name === 'required'))
    return 'pass encryptTo(keys) or decryptWith(keys, { required: true }) as encryption to createReceiver() or createSender()'
  return /^(grants|roots|allowedSenders)$/.test(name) ? 'pass it to the HTTP middleware' : undefined
}

/**
 * Makes a check that throws on a near miss, and names the right option. Any other extra member passes, so that
 * users can spread a party or a key file. One of an option's other names passes if the option itself is given too.
 */
export function optionChecker<Options>(names: OptionNames<Options>): (options: unknown) => void {
  const known: Record<string, readonly string[]> = names
  // The empty string stands for an extra member that resembles no option.
  const guesses = new BoundedMap<string, string>(NAMES_REMEMBERED)

  function guess(name: string): string {
    const options = Object.keys(known)
    const stem = stemOf(name)
    const option =
      options.find((option) => known[option]!.includes(name) || stem === stemOf(option)) ??
      options.find((option) => isTypo(stem, stemOf(option)) || isTypo(name, option)) ??
      ''
    guesses.set(name, option)
    return option
  }

  return (options) => {
    if (options !== undefined && typeof options !== 'object')
      throw invalidArgument(`The options must be an object, got ${describeValue(options)}`)
    for (const name in options) {
      if (known[name]) continue
      const option = guesses.get(name) ?? guess(name)
      if (option && !(option in options && known[option]!.includes(name)))
        throw invalidArgument(`Unknown option ${name}: did you mean ${option}?`)
      const value = options[name as keyof object]
      const place = value && placeOf(name, value, known.encryption)
      if (place) throw invalidArgument(`${name} has no effect here: ${place}`)
    }
  }
}

const checkNone = /* @__PURE__ */ optionChecker<object>({})

/** For the argument after a function's last, where users may put options. `list.map(call)` passes a number there. */
export function checkNoOptions(extra: unknown): void {
  if (typeof extra === 'object') checkNone(extra)
}

/** Also throws on every other extra member. For options that restrict a right, where one ignored would widen it. */
export function strictOptionChecker<Options>(
  names: OptionNames<Options>,
  advice = '',
): (options: unknown) => void {
  const checkNearMisses = optionChecker(names)
  return (options) => {
    checkNearMisses(options)
    for (const name in options as object)
      if (!Object.hasOwn(names, name))
        throw invalidArgument(
          `Unknown option ${name}: use only ${Object.keys(names).join(', ')}. ${advice}`.trim(),
        )
  }
}

/** For the argument after a function's options. */
export function refuseMoreOptions(extra: unknown): void {
  if (typeof extra === 'object') throw invalidArgument('Give all options in one object')
}
