// A caller's message, from verification through the policy to the server and back.
import {
  type Envelope,
  type Receiver,
  type Sender,
  receiverSettings,
  senderSettings,
} from '../../binding/index.js'
import type { Fault } from '../../internal/fault.js'
import { parseJson } from '../../internal/json.js'
import { invalidArgument, requireErrorHook, requireInteger } from '../../internal/options.js'
import { SerialQueue } from '../../internal/serial-queue.js'
import { open, refusal, seal } from '../carrier.js'
import {
  CANCELLED,
  type Call,
  INTERNAL_ERROR,
  INVALID_REQUEST,
  type Outcome,
  PARSE_ERROR,
  PROGRESS,
  RATE_LIMITED,
  failure,
  idOf,
  isCall,
  isMessage,
  isRequest,
  respond,
} from '../json-rpc.js'
import type { JSONRPCMessage } from '../sdk-types.js'
import { type Audit, createAudit, describeCall, describeOutcome } from './audit.js'
import {
  HANDSHAKE_METHODS,
  answerHandshake,
  paramsForServer,
  resultForCaller,
  versionFailure,
} from './eras.js'
import { MAX_OPEN_CALLS, OpenCalls } from './open-calls.js'
import type { GatewayOptions } from './options.js'
import { Policy, type PolicyContext, clip } from './policy.js'
import { SharedServer } from './shared-server.js'
import { CALL_CANCELLED, type RequestOptions, SERVER_GONE } from './upstream.js'

const MAX_UNSIGNED_PROGRESS = 1024
const CARRIER_ALLOWANCE_BYTES = 65_536

export interface Verified {
  ok: true
  call: Call
  envelope: Envelope
}

export interface Refused {
  ok: false
  answers: 'request' | 'notification' | 'unreadable'
  /** An unsigned JSON-RPC error. */
  response: object
}

/** The way back to one caller, for one call. */
export interface ReturnPath {
  /** Aborted when the caller has gone. */
  signal?: AbortSignal
  onProgress?(carrier: JSONRPCMessage): void
}

export class Dispatcher {
  readonly server: SharedServer
  /** The largest carrier. Escaping can double the signed content. */
  readonly maxCarrierBytes: number
  readonly #sender: Sender
  readonly #receiver: Receiver
  readonly #policy: Policy
  readonly #audit: Audit
  readonly #onError: (error: unknown) => void
  readonly #calls = new OpenCalls()

  constructor(options: GatewayOptions) {
    const { callTimeoutMs = 300_000 } = options
    const onError = requireErrorHook(options.onError)
    senderSettings(options.sender)
    const { maxBytes, now } = receiverSettings(options.receiver)
    this.#sender = options.sender
    this.#receiver = options.receiver
    if (typeof options.server !== 'function')
      throw invalidArgument(
        'server must be a function that makes a transport: () => new StdioClientTransport(...)',
      )
    requireInteger('callTimeoutMs', callTimeoutMs, { max: 86_400_000, unit: 'milliseconds' })
    this.#policy = new Policy(options)
    this.#onError = onError
    this.#audit = createAudit(options.onAuditEvent, now, onError)
    this.server = new SharedServer(options.server, callTimeoutMs, onError)
    this.maxCarrierBytes = 2 * maxBytes + CARRIER_ALLOWANCE_BYTES
  }

  refuseOversized(): Refused {
    return this.#refuseUnread(
      INVALID_REQUEST,
      `The message exceeds the limit of ${this.maxCarrierBytes} bytes`,
    )
  }

  /** `text` is absent if the bytes were not UTF-8. */
  async verify(
    text: string | undefined,
    check?: (call: Call) => Fault | undefined,
  ): Promise<Verified | Refused> {
    const carrier = parseJson(text)
    if (carrier === undefined) return this.#refuseUnread(PARSE_ERROR, 'Parse error')
    if (!isMessage(carrier) || !isCall(carrier)) return this.#refuseUnread(INVALID_REQUEST, 'Invalid Request')
    const opened = await open(this.#receiver, carrier, (message) => check?.(message as Call))
    if (opened.ok) return { ok: true, call: opened.message as Call, envelope: opened.envelope }
    this.#audit({ phase: 'request_received' })
    this.#audit({
      phase: 'verification_failed',
      code: INVALID_REQUEST,
      message: opened.message,
      rejection: opened.code,
    })
    return {
      ok: false,
      answers: isRequest(carrier) ? 'request' : 'notification',
      response: refusal(idOf(carrier), opened),
    }
  }

  /** Gives the signed response, or nothing for a notification or a cancelled call. Never rejects. */
  async serve(verified: Verified, { signal, onProgress }: ReturnPath): Promise<JSONRPCMessage | undefined> {
    const { call, envelope } = verified
    const { sender, messageId } = envelope.header
    const subject = describeCall(call, envelope)
    const replies = new SerialQueue(this.#onError)
    const send = <T>(message: JSONRPCMessage, deliver: (carrier: JSONRPCMessage) => T): Promise<T> =>
      replies.run(async () => deliver((await seal(this.#sender, message, sender, messageId)).carrier))

    const progressToken = call.params?._meta?.progressToken
    const relayProgress = (update: object): void => {
      if (!onProgress || replies.length >= MAX_UNSIGNED_PROGRESS) return
      send({ jsonrpc: '2.0', method: PROGRESS, params: { ...update, progressToken } }, onProgress).catch(
        this.#onError,
      )
    }

    this.#audit({ phase: 'request_received', ...subject })
    const outcome = await this.#admit(verified, {
      signal,
      onProgress: progressToken === undefined ? undefined : relayProgress,
    })
    this.#audit({ ...subject, ...describeOutcome(outcome) })
    if (!isRequest(call)) return undefined
    // Progress that is still being signed goes out before the caller's stream is closed.
    if (outcome === CALL_CANCELLED) return replies.run(() => undefined)
    return send(respond(call.id, outcome), (carrier) => carrier).catch((error: unknown) =>
      respond(call.id, this.#conceal(error)),
    )
  }

  /** Counts the call as open, so that it can be cancelled, for as long as it is judged and forwarded. */
  async #admit(verified: Verified, { signal, onProgress }: RequestOptions): Promise<Outcome> {
    const { header, body } = verified.envelope
    if (verified.call.method === CANCELLED) {
      if (body.correlationId) this.#calls.cancel(header.sender, body.correlationId)
      return { result: {} }
    }
    const call = this.#calls.add(header.sender, header.messageId)
    if (!call) return failure(RATE_LIMITED, `A caller may have ${MAX_OPEN_CALLS} calls open`)
    const abort = (): void => call.abort()
    if (signal?.aborted) abort()
    signal?.addEventListener('abort', abort)
    try {
      return await this.#forward(verified, { signal: call.signal, onProgress })
    } catch (error) {
      return this.#conceal(error)
    } finally {
      signal?.removeEventListener('abort', abort)
      this.#calls.remove(header.sender, call)
    }
  }

  // The policy runs after the replay claim. So a denied request cannot run later, and a replay uses none of the rate limit.
  async #forward({ call, envelope }: Verified, options: RequestOptions): Promise<Outcome> {
    const { method } = call
    const { sender, recipient, timestampMs } = envelope.header
    const context: PolicyContext = {
      intent: 'TASK',
      sender,
      recipient: recipient!,
      capability: `mcp.${clip(method)}`,
      correlationId: clip(String(idOf(call) ?? '')),
      createdAtMs: timestampMs,
    }
    const denial = await this.#policy.judge(call, context, (policy) =>
      this.#audit({ phase: 'policy', ...describeCall(call, envelope), policy }),
    )
    const refused = denial ? { error: denial } : versionFailure(call)
    if (refused) return refused

    const connection = await this.server.connection().catch(this.#onError)
    if (!connection) return SERVER_GONE
    const { upstream, profile } = connection
    if (HANDSHAKE_METHODS.includes(method)) {
      const answer = answerHandshake(call, profile, (family) => this.#policy.allowsFamily(family))
      return resultForCaller(call, answer, profile)
    }
    const params = paramsForServer(call, sender, profile)
    if (!isRequest(call)) {
      upstream.notify(method, params)
      return { result: {} }
    }
    const outcome = await upstream.request(method, params, options)
    if ('error' in outcome) return outcome
    const visible =
      method === 'tools/list' ? this.#policy.filterTools(outcome.result, context) : outcome.result
    return resultForCaller(call, visible, profile)
  }

  #conceal(error: unknown): Outcome {
    this.#onError(error)
    return failure(INTERNAL_ERROR, 'Internal error')
  }

  #refuseUnread(code: number, message: string): Refused {
    this.#audit({ phase: 'request_error', code, message })
    return {
      ok: false,
      answers: 'unreadable',
      response: { jsonrpc: '2.0', id: null, ...failure(code, message) },
    }
  }
}
