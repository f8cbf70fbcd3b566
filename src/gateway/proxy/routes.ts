// Decides who may send which method to which path, and how often.
import { type Glob, includesGlob, matchesGlob } from '../../internal/http/glob.js'
import { type NormalPath, foldCase } from '../../internal/http/path.js'
import { type RateLimiter, createRateLimiter } from '../../internal/rate-limiter.js'
import type { ProxyRoute } from '../types.js'
import { closedPath, parsePattern } from './pattern.js'

export interface Rule extends ProxyRoute {
  limiter: RateLimiter | undefined
}

/** The routes that share a pattern. */
interface Group {
  pattern: Glob
  folded: Glob
  rules: Rule[]
}

const takesMethod = ({ methods }: ProxyRoute, method: string): boolean =>
  !methods || methods.includes(method) || (method === 'HEAD' && methods.includes('GET'))

/** The earlier route that decides every request for this one. It could undo a denial without anyone seeing it. */
export function findHidingRoute(
  earlier: ProxyRoute[],
  { path, methods }: ProxyRoute,
): ProxyRoute | undefined {
  const pattern = parsePattern(path)
  return earlier.find((route) => {
    const other = parsePattern(route.path)
    if (typeof pattern === 'string' || typeof other === 'string' || !includesGlob(other, pattern))
      return false
    const isSamePath = includesGlob(pattern, other)
    return !isSamePath || (methods ? methods.every((method) => takesMethod(route, method)) : !route.methods)
  })
}

export class Routes {
  readonly #groups: Group[]
  readonly #limiters = new Map<string, RateLimiter>()

  /** A route that `earlier` has with the same path, methods and rate keeps its counts. */
  constructor(routes: ProxyRoute[], earlier?: Routes) {
    const groups = new Map<string, Group>()
    for (const route of routes) {
      const pattern = parsePattern(route.path) as Glob
      const folded = pattern.map(foldCase)
      const name = JSON.stringify(pattern)
      if (!groups.has(name)) groups.set(name, { pattern, folded, rules: [] })
      groups.get(name)!.rules.push({ ...route, limiter: this.#limiterFor(route, earlier) })
    }
    this.#groups = [...groups.values()]
  }

  /**
   * Gives the rules that admit a request, or the reason why it is denied. The first pattern that matches decides.
   * An earlier one that a lenient service would see as a match must agree, so `/ADMIN` cannot get around `/admin`.
   */
  admit(sender: string, method: string, path: NormalPath): Rule[] | string {
    const admitting: Rule[] = []
    const [exact, lenient] = [closedPath(path.segments), path.lenientReadings.map(closedPath)]
    for (const { pattern, folded, rules } of this.#groups) {
      const isExact = matchesGlob(pattern, exact)
      if (!isExact && !lenient.some((reading) => matchesGlob(folded, reading))) continue
      const rule = rules.find((candidate) => takesMethod(candidate, method))
      if (!rule) return `The route ${rules[0]!.path} does not list the method ${method}`
      if (rule.senders?.includes(sender) === false) return `The route ${rule.path} does not list this sender`
      admitting.push(rule)
      if (isExact) return admitting
    }
    return 'No route matches the path'
  }

  #limiterFor(
    { path, methods, rateLimit }: ProxyRoute,
    earlier: Routes | undefined,
  ): RateLimiter | undefined {
    if (!rateLimit) return undefined
    const name = JSON.stringify([path, methods, rateLimit])
    const limiter = (earlier && earlier.#limiters.get(name)) ?? createRateLimiter(rateLimit)
    this.#limiters.set(name, limiter)
    return limiter
  }
}

/** Counts a request. Gives 0, or how long its sender must wait. */
export function consumeRate(rules: Rule[], sender: string): number {
  for (const { limiter } of rules) {
    const decision = limiter?.consume(sender)
    if (decision?.allowed === false) return decision.retryAfterMs
  }
  return 0
}
