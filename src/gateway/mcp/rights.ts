// What each caller of a gateway's file may do, by itself or under a grant.
import { isDeepStrictEqual } from 'node:util'
import type { Grant } from '../../internal/grant.js'
import { invalidArgument } from '../../internal/options.js'
import { allowlistTest } from '../../mcp/gateway/allowlists.js'
import { Policy, type Rules } from '../../mcp/gateway/policy.js'
import { covers, toScope } from '../../protocols/delegation/scopes.js'
import type { CallerSettings, GatewayConfig } from '../config.js'
import type { ServiceParties } from '../delegation.js'
import type { OpenStore } from '../stores.js'
import { argumentChecker } from './argument-rules.js'

export interface RuleParts extends Pick<OpenStore, 'rateLimiter'>, Pick<Rules, 'isApproved'> {
  gatewayId: string
  hasSessions: boolean
}

/** A caller's own settings, or else the gateway's. */
export function settingsOf(config: GatewayConfig, own: CallerSettings = {}): CallerSettings {
  return {
    allowedMethods: own.allowedMethods ?? config.allowedMethods,
    allowedTools: own.allowedTools ?? config.allowedTools,
    allowedResources: own.allowedResources ?? config.allowedResources,
    allowedPrompts: own.allowedPrompts ?? config.allowedPrompts,
    allowRoots: own.allowRoots ?? config.allowRoots,
    rateLimit: own.rateLimit ?? config.rateLimit,
    toolRules: own.toolRules,
  }
}

export function settingsByCaller(
  config: GatewayConfig,
  { callerKeys }: ServiceParties,
): Map<string, CallerSettings> {
  const bySender = new Map<string, CallerSettings>()
  for (const [index, caller] of config.callers.filter(({ revoked }) => !revoked).entries()) {
    const [{ sender }, settings] = [callerKeys[index]!, settingsOf(config, caller)]
    // A caller is listed twice while its key is rotated.
    const earlier = bySender.get(sender) ?? settings
    const differing = (Object.keys(settings) as (keyof CallerSettings)[]).find(
      (name) => !isDeepStrictEqual(earlier[name], settings[name]),
    )
    if (differing) throw invalidArgument(`Caller ${sender} is listed twice with different ${differing}`)
    bySender.set(sender, settings)
  }
  return bySender
}

/** A caller's rules on arguments add to the gateway's. */
export const toolRulesOf = (config: GatewayConfig, settings: CallerSettings): [string, unknown][] =>
  [config.toolRules, settings.toolRules].flatMap((rules) => Object.entries(rules ?? {}))

type Limiter = ReturnType<OpenStore['rateLimiter']>

/** While Redis is out, a call is refused as one to try again. The store reports the outage. */
const failingClosed = (limiter: Limiter): Limiter => ({
  consume(key) {
    const decision = limiter.consume(key)
    return decision instanceof Promise
      ? decision.catch(() => ({ allowed: false, retryAfterMs: 1000 }))
      : decision
  },
})

export class CallerPolicies {
  readonly own: Policy
  readonly #rules: Rules
  readonly #hasSessions: boolean
  readonly #byGrant = new WeakMap<Grant, Policy>()

  constructor(config: GatewayConfig, settings: CallerSettings, parts: RuleParts) {
    const { rateLimit, toolRules: _, ...allowlists } = settings
    const toolRules = toolRulesOf(config, settings)
    this.#hasSessions = parts.hasSessions
    this.#rules = {
      ...allowlists,
      rateLimiter: rateLimit && failingClosed(parts.rateLimiter(parts.gatewayId, rateLimit)),
      argumentProblem:
        toolRules.length > 0 ? argumentChecker(toolRules, Object.keys(config.servers ?? {})) : undefined,
      isApproved: parts.isApproved,
    }
    this.own = new Policy(this.#rules, parts.hasSessions)
  }

  /** A grant gives only tools, and only those that the settings allow too. */
  under(grant: Grant): Policy {
    let policy = this.#byGrant.get(grant)
    if (policy) return policy
    const scopes = grant.scopes.map(toScope)
    const isListed = allowlistTest('allowedTools', this.#rules.allowedTools ?? [])
    const forTools = new Policy({}, this.#hasSessions).methods as string[]
    policy = new Policy(
      {
        ...this.#rules,
        allowedMethods: forTools.filter((method) => this.own.allowsMethod(method)),
        allowedTools: (tool, context) =>
          isListed(tool, context) &&
          tool.isWellFormed() &&
          covers(scopes, `/tools/${encodeURIComponent(tool)}`, undefined),
      },
      this.#hasSessions,
    )
    this.#byGrant.set(grant, policy)
    return policy
  }
}
