import type { MaybePromise } from '../../internal/maybe-promise.js'
import { invalidArgument, isRecord } from '../../internal/options.js'
import type { RateDecision } from '../../internal/rate-limiter.js'
import {
  type Call,
  METHOD_NOT_FOUND,
  NOT_AUTHORIZED,
  RATE_LIMITED,
  type Result,
  type RpcError,
} from '../json-rpc.js'
import { HANDSHAKE_METHODS } from './eras.js'

/** Everything here comes from the verified envelope. */
export interface PolicyContext {
  intent: 'TASK'
  sender: string
  recipient: string
  /** `mcp.<method>` */
  capability: string
  /** The JSON-RPC id as text; empty for a notification. */
  correlationId: string
  createdAtMs: number
}

export interface PolicyEvent {
  stage: 'allowlist' | 'authorize' | 'rateLimit'
  decision: 'allow' | 'deny'
  method: string
  context: PolicyContext
  reason?: 'method_not_allowed' | 'tool_not_allowed' | 'not_authorized' | 'rate_limited'
}

export interface PolicyOptions {
  /** Default: `tools/list` and `tools/call`. */
  allowedMethods?: readonly string[]
  /** The tools that can be listed and called: their names, `'*'` for all, or a test. Default: none. */
  allowedTools?: readonly string[] | '*' | ((tool: string, context: PolicyContext) => boolean)
  /** Anything but `true` denies. */
  authorizeMethod?(request: Call, context: PolicyContext): MaybePromise<boolean>
  /** `createRateLimiter(...)`, or your own over a shared store. */
  rateLimiter?: {
    consume(key: string, request: Call, context: PolicyContext): MaybePromise<boolean | RateDecision>
  }
  /** Default: one key for each sender and method. */
  rateLimitKey?(request: Call, context: PolicyContext): string
}

interface Denial {
  reason: PolicyEvent['reason']
  error: RpcError
}
type Stage = (request: Call, context: PolicyContext) => MaybePromise<Denial | undefined>

/** These read or set state of the one connection that all callers share. */
const UNSHAREABLE = /^(tasks\/|events\/|subscriptions\/|logging\/|resources\/(un)?subscribe$)/

const LONGEST_QUOTE = 128

/** A caller's text, cut to a length fit for messages and logs. */
export const clip = (text: string): string => text.slice(0, LONGEST_QUOTE).toWellFormed()

function deny(reason: Denial['reason'], code: number, message: string, data?: object): Denial {
  return { reason, error: { code, message, data } }
}

function nameSet(option: string, names: unknown): Set<string> {
  if (Array.isArray(names) && names.every((name) => typeof name === 'string')) return new Set(names)
  throw invalidArgument(`${option} must be a list of names`)
}

export class Policy {
  readonly #options: PolicyOptions
  readonly #methods: Set<string>
  readonly #allowsTool: (tool: string, context: PolicyContext) => boolean

  constructor(options: PolicyOptions) {
    const { allowedMethods = ['tools/list', 'tools/call'], allowedTools = [], rateLimiter } = options
    this.#options = options
    this.#methods = nameSet('allowedMethods', allowedMethods)
    const unshareable = allowedMethods.find((method) => UNSHAREABLE.test(method))
    if (unshareable)
      throw invalidArgument(
        `Remove '${unshareable}' from allowedMethods: callers would see each other's state`,
      )
    if (rateLimiter !== undefined && typeof rateLimiter?.consume !== 'function')
      throw invalidArgument('rateLimiter needs a consume method: use createRateLimiter({ limit, windowMs })')
    if (typeof allowedTools === 'function') this.#allowsTool = allowedTools
    else if (allowedTools === '*') this.#allowsTool = () => true
    else this.#allowsTool = Set.prototype.has.bind(nameSet('allowedTools', allowedTools))
  }

  /** Whether any method of a family, such as `tools`, is allowed. */
  allowsFamily(family: string): boolean {
    return [...this.#methods].some((method) => method.startsWith(`${family}/`))
  }

  /** Runs the stages in order, and gives the error of the first that denies. */
  async judge(
    request: Call,
    context: PolicyContext,
    onDecision: (event: PolicyEvent) => void,
  ): Promise<RpcError | undefined> {
    const { method } = request
    const { authorizeMethod, rateLimiter } = this.#options
    const isHandshake = HANDSHAKE_METHODS.includes(method)
    const stages: [PolicyEvent['stage'], Stage | false | undefined][] = [
      ['allowlist', !isHandshake && this.#allowlist],
      ['authorize', !isHandshake && authorizeMethod && this.#authorize],
      ['rateLimit', rateLimiter && this.#rateLimit],
    ]
    for (const [stage, run] of stages) {
      if (!run) continue
      const denial = await run(request, context)
      const event = { stage, method: clip(method), context }
      onDecision(
        denial ? { ...event, decision: 'deny', reason: denial.reason } : { ...event, decision: 'allow' },
      )
      if (denial) return denial.error
    }
    return undefined
  }

  /** A `tools/list` result with only the tools that this caller may call. */
  filterTools(result: Result, context: PolicyContext): Result {
    const tools: unknown[] = Array.isArray(result.tools) ? result.tools : []
    return { ...result, tools: tools.filter((tool) => isRecord(tool) && this.#mayCall(tool.name, context)) }
  }

  #mayCall(tool: unknown, context: PolicyContext): boolean {
    return typeof tool === 'string' && this.#allowsTool(tool, context) === true
  }

  readonly #allowlist: Stage = ({ method, params }, context) => {
    if (!this.#methods.has(method))
      return deny('method_not_allowed', METHOD_NOT_FOUND, `JSON-RPC method '${clip(method)}' is not allowed`)
    const tool = params?.name
    if (method !== 'tools/call' || this.#mayCall(tool, context)) return undefined
    const message =
      typeof tool === 'string' ? `Tool '${clip(tool)}' is not allowed` : 'The call names no tool'
    return deny('tool_not_allowed', METHOD_NOT_FOUND, message)
  }

  readonly #authorize: Stage = async (request, context) =>
    (await this.#options.authorizeMethod!(request, context)) === true
      ? undefined
      : deny('not_authorized', NOT_AUTHORIZED, `JSON-RPC method '${request.method}' is not authorized`)

  readonly #rateLimit: Stage = async (request, context) => {
    const { rateLimiter, rateLimitKey } = this.#options
    const key = rateLimitKey?.(request, context) ?? JSON.stringify([context.sender, request.method])
    const decision = await rateLimiter!.consume(key, request, context)
    const { allowed, ...delay } = isRecord(decision) ? decision : { allowed: decision }
    if (allowed === true) return undefined
    return deny('rate_limited', RATE_LIMITED, `JSON-RPC method '${request.method}' is rate-limited`, delay)
  }
}
