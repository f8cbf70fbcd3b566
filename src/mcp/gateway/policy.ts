import type { Members } from '../../internal/json-members.js'
import type { MaybePromise } from '../../internal/maybe-promise.js'
import { invalidArgument, isRecord, requireBoolean } from '../../internal/options.js'
import type { RateDecision } from '../../internal/rate-limiter.js'
import {
  type Call,
  INITIALIZED,
  INVALID_PARAMS,
  METHOD_NOT_FOUND,
  NOT_AUTHORIZED,
  PROGRESS,
  RATE_LIMITED,
} from '../json-rpc.js'
import { LISTEN } from '../sessions.js'
import { type Allowlist, allowlistTest, nameSet } from './allowlists.js'
import { type Answer, type Denial, clip, denialIn, deny } from './answer.js'
import type { ListMethod } from './catalog.js'

/** Who is calling, as a gateway's policy hooks are told. Everything here comes from the verified envelope. */
export interface PolicyContext {
  intent: 'TASK'
  sender: string
  recipient: string
  /** `mcp.<method>` */
  capability: string
  /** The JSON-RPC id as text; empty for a notification. */
  correlationId: string
  createdAtMs: number
  /** For a delegate: the root of its grant, and each delegate in between. */
  onBehalfOf?: readonly string[]
}

/** What one stage of a gateway's policy decided about a call. */
export interface PolicyEvent {
  stage: 'allowlist' | 'authorize' | 'rateLimit'
  decision: 'allow' | 'deny'
  method: string
  context: PolicyContext
  reason?: Denial
}

export interface PolicyOptions {
  /** Names, or `'*'` for all. Default: what tools need, and resources and prompts if their allowlist is given. */
  allowedMethods?: readonly string[] | '*' | undefined
  /** The tools that can be listed and called. Default: none. */
  allowedTools?: Allowlist<PolicyContext> | undefined
  /** URIs. One that ends with `*` covers all that start with the rest. Default: all, if their methods are allowed. */
  allowedResources?: Allowlist<PolicyContext> | undefined
  /** Default: all, if their methods are allowed. */
  allowedPrompts?: Allowlist<PolicyContext> | undefined
  /** Whether a caller may tell a server its roots, which some servers take as the folders to serve. Default `true`. */
  allowRoots?: boolean | undefined
  /** Your own rule, for each call that the allowlists let through. Anything but `true` denies. */
  authorizeMethod?(request: Call, context: PolicyContext): MaybePromise<boolean>
  /** `createRateLimiter(...)`, `createRedisRateLimiter(...)` or your own. */
  rateLimiter?:
    | { consume(key: string, request: Call, context: PolicyContext): MaybePromise<boolean | RateDecision> }
    | undefined
  /** Says which count a call adds to. Default: one key for each sender and method. */
  rateLimitKey?(request: Call, context: PolicyContext): string
}

/** What a gateway's file adds. */
export interface Rules extends PolicyOptions {
  /** Says what is wrong with a tool's arguments, if anything. `params` is the call's, as it was written. */
  argumentProblem?: ((tool: string, params: string) => string | undefined) | undefined
  /** Takes a tool's definition as JSON. */
  isApproved?: ((tool: string, definition: string) => boolean) | undefined
}

type Kind = 'tool' | 'prompt' | 'resource'
type Stage = (request: Call, context: PolicyContext) => MaybePromise<Answer | undefined>

export interface Judged {
  call: Call
  params: string | undefined
  context: PolicyContext
  isIsolated: boolean
}

/** The gateway answers these itself, for every verified caller. */
const HANDSHAKE_METHODS = ['initialize', INITIALIZED, 'server/discover', 'ping', LISTEN]
/** A client's part in what its own server has asked of it. */
const CLIENT_NOTIFICATIONS = ['notifications/roots/list_changed', PROGRESS, 'notifications/tasks/status']
/** These read or set state of a whole connection. */
const UNSHAREABLE = /^(events|logging)\//

const TOOL_METHODS = [
  'tools/list',
  'tools/call',
  'subscriptions/listen',
  'tasks/get',
  'tasks/list',
  'tasks/result',
  'tasks/update',
  'tasks/cancel',
]
const RESOURCE_METHODS = ['list', 'templates/list', 'read', 'subscribe', 'unsubscribe'].map(
  (verb) => `resources/${verb}`,
)

const KIND_IN_LIST: Record<ListMethod, Kind | undefined> = {
  'tools/list': 'tool',
  'prompts/list': 'prompt',
  'resources/list': 'resource',
  'resources/templates/list': 'resource',
  'tasks/list': undefined,
}

export const isHandshake = (method: string): boolean => HANDSHAKE_METHODS.includes(method)

/** The tool, prompt or resource that a call names. The name is whatever the caller sent. */
export function targetOf({ method, params }: Call): { kind: Kind; name: unknown } | undefined {
  if (method === 'tools/call') return { kind: 'tool', name: params?.name }
  if (method === 'prompts/get') return { kind: 'prompt', name: params?.name }
  if (/^resources\/(read|(un)?subscribe)$/.test(method)) return { kind: 'resource', name: params?.uri }
  if (method !== 'completion/complete') return undefined
  const { type, name, uri } = isRecord(params?.ref) ? params.ref : ({} as Record<string, unknown>)
  return type === 'ref/prompt' ? { kind: 'prompt', name } : { kind: 'resource', name: uri }
}

function methodsOf(
  { allowedMethods, allowedResources, allowedPrompts }: Rules,
  hasSessions: boolean,
): string[] | '*' {
  if (allowedMethods === '*') return '*'
  const defaults = [
    TOOL_METHODS,
    hasSessions ? ['logging/setLevel'] : [],
    allowedResources ? RESOURCE_METHODS : [],
    allowedPrompts ? ['prompts/list', 'prompts/get'] : [],
    (allowedResources ?? allowedPrompts) ? ['completion/complete'] : [],
  ]
  const methods = [...nameSet('allowedMethods', allowedMethods ?? defaults.flat())]
  const unshareable = !hasSessions && methods.find((method) => UNSHAREABLE.test(method))
  if (!unshareable) return methods
  throw invalidArgument(
    `Remove '${unshareable}' from allowedMethods, or set isolation to 'session': callers would see each other's state`,
  )
}

export class Policy {
  readonly methods: readonly string[] | '*'
  readonly allowsRoots: boolean
  readonly #rules: Rules
  readonly #tests: Record<Kind, (name: string, context: PolicyContext) => boolean>

  constructor(rules: Rules, hasSessions: boolean) {
    const { allowedTools = [], allowedPrompts = '*', allowedResources = '*', rateLimiter } = rules
    this.#rules = rules
    this.methods = methodsOf(rules, hasSessions)
    this.allowsRoots = requireBoolean('allowRoots', rules.allowRoots ?? true)
    this.#tests = {
      tool: allowlistTest('allowedTools', allowedTools),
      prompt: allowlistTest('allowedPrompts', allowedPrompts),
      resource: allowlistTest('allowedResources', allowedResources, true),
    }
    if (rateLimiter !== undefined && typeof rateLimiter?.consume !== 'function')
      throw invalidArgument('rateLimiter needs a consume method: use createRateLimiter({ limit, windowMs })')
  }

  get hasPins(): boolean {
    return this.#rules.isApproved !== undefined
  }

  allowsMethod(method: string): boolean {
    return this.methods === '*' || this.methods.includes(method)
  }

  /** Whether any method of a family, such as `tools`, is allowed. */
  allowsFamily(family: string): boolean {
    return this.methods === '*' || this.methods.some((method) => method.startsWith(`${family}/`))
  }

  allows(kind: Kind, name: unknown, context: PolicyContext): name is string {
    return typeof name === 'string' && this.allowsFamily(`${kind}s`) && this.#tests[kind](name, context)
  }

  /** Takes what the caller may not offer out of its capabilities, which are the member `name`. */
  limitCapabilities(holder: Members, name: string): Members {
    return this.allowsRoots ? holder : holder.put(name, holder.child(name).put('roots', undefined))
  }

  approves(tool: string, definition: string | undefined): boolean {
    return !this.hasPins || (definition !== undefined && this.#rules.isApproved!(tool, definition))
  }

  /** Whether the caller may see this item of a list. */
  shows(method: ListMethod, name: string | undefined, text: string, context: PolicyContext): boolean {
    const kind = KIND_IN_LIST[method]
    return !kind || (this.allows(kind, name, context) && (kind !== 'tool' || this.approves(name, text)))
  }

  /** The first stage alone, which counts nothing and so can be run again for an open call. */
  allowlistDenial({ call, params, context, isIsolated }: Judged): Answer | undefined {
    const { method } = call
    if (isHandshake(method) || (isIsolated && CLIENT_NOTIFICATIONS.includes(method))) return undefined
    if (!this.allowsMethod(method) || (!isIsolated && UNSHAREABLE.test(method)))
      return deny('method_not_allowed', METHOD_NOT_FOUND, `JSON-RPC method '${clip(method)}' is not allowed`)
    const target = targetOf(call)
    if (!target) return undefined
    const { kind, name } = target
    if (typeof name !== 'string')
      return deny(`${kind}_not_allowed`, METHOD_NOT_FOUND, `The call names no ${kind}`)
    const named = `${kind[0]!.toUpperCase()}${kind.slice(1)} '${clip(name)}'`
    if (!this.#tests[kind](name, context))
      return deny(`${kind}_not_allowed`, METHOD_NOT_FOUND, `${named} is not allowed`)
    const problem = kind === 'tool' && this.#rules.argumentProblem?.(name, params!)
    return problem
      ? deny(
          'arguments_not_allowed',
          INVALID_PARAMS,
          `${named} is not allowed with these arguments: ${problem}`,
        )
      : undefined
  }

  /** Runs the stages in order, and gives the error of the first that denies. */
  async judge(judged: Judged, onDecision?: (event: PolicyEvent) => void): Promise<Answer | undefined> {
    const { call, context } = judged
    const { authorizeMethod, rateLimiter } = this.#rules
    const isOwn = isHandshake(call.method)
    const stages: [PolicyEvent['stage'], Stage | false | undefined][] = [
      ['allowlist', !isOwn && (() => this.allowlistDenial(judged))],
      ['authorize', !isOwn && authorizeMethod && this.#authorize],
      ['rateLimit', rateLimiter && this.#rateLimit],
    ]
    for (const [stage, run] of stages) {
      if (!run) continue
      const denial = await run(call, context)
      onDecision?.({
        stage,
        method: clip(call.method),
        context,
        ...(denial ? { decision: 'deny', reason: denialIn(denial)! } : { decision: 'allow' }),
      })
      if (denial) return denial
    }
    return undefined
  }

  readonly #authorize: Stage = async (request, context) =>
    (await this.#rules.authorizeMethod!(request, context)) === true
      ? undefined
      : deny('not_authorized', NOT_AUTHORIZED, `JSON-RPC method '${clip(request.method)}' is not authorized`)

  readonly #rateLimit: Stage = async (request, context) => {
    const { rateLimiter, rateLimitKey } = this.#rules
    const method = clip(request.method)
    const key = rateLimitKey?.(request, context) ?? JSON.stringify([context.sender, method])
    const decision = await rateLimiter!.consume(key, request, context)
    const { allowed, ...delay } = isRecord(decision) ? decision : { allowed: decision }
    if (allowed === true) return undefined
    return deny('rate_limited', RATE_LIMITED, `JSON-RPC method '${method}' is rate-limited`, delay)
  }
}
