// In front of a service: applies the routes to verified requests, and forwards those that they admit.
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http'
import { PassThrough } from 'node:stream'
import { isGrantRefusal } from '../../internal/http/answer.js'
import { type NormalTarget, normaliseTarget, splitAt } from '../../internal/http/path.js'
import type { Telemetry } from '../../messaging/telemetry.js'
import { clip, grantFields } from '../../protocols/audit/entry.js'
import { type VerifiedRequest, verifiedRequest } from '../../transports/http/index.js'
import { type CallAudit, type CallOutcome, auditOf } from '../audit.js'
import type { OpenCall } from '../open-calls.js'
import type { ReadinessChecks } from '../status-pages.js'
import type { OpenStore } from '../stores.js'
import { type Failure, failure, sendFailure } from './answers.js'
import type { ServiceConfig } from './config.js'
import { type ServiceParties, loadServiceParties, stillHolds } from '../delegation.js'
import { SENDER_HEADER, grantHeaders, requestHeaders, senderHeaderValue } from './headers.js'
import { Routes, type Rule, consumeRate } from './routes.js'
import { createGuard } from './service-guard.js'
import { type Operation, type Side, asksForWebSocket } from './side.js'
import { Relay, Upstream, isTimeout } from './upstream.js'

/** What the audit log records if the client left before any answer. */
const CLIENT_LEFT = 499
const MAX_LOGGED_PATH = 256

interface ServiceParts extends Operation {
  replay: OpenStore
  audit: CallAudit | undefined
}

/** What one reading of the file gives. */
interface Policy {
  parties: ServiceParties
  routes: Routes
  guard: RequestListener
}

interface Exchange {
  request: IncomingMessage
  response: ServerResponse
  verified: VerifiedRequest
  /** The parties whose keys verified the request. A reload may have replaced them since. */
  parties: ServiceParties
}

const keyIdOf = ({ signature, envelope }: VerifiedRequest): string => (signature ?? envelope.signature!).keyId

export class ServiceSide implements Side<ServiceConfig> {
  readonly checks: ReadinessChecks
  readonly #parts: ServiceParts
  readonly #upstream = new Upstream()
  #policy: Policy

  constructor(config: ServiceConfig, parties: ServiceParties, parts: ServiceParts) {
    this.#parts = parts
    this.checks = { replayStore: parts.replay.isReady, audit: () => parts.audit?.isHealthy ?? true }
    this.#policy = this.#apply(config, parties, undefined)
  }

  get id(): string {
    return this.#policy.parties.id
  }

  /** A signed request is for the service, which may have a /healthz of its own. */
  mayGetStatus({ headers }: IncomingMessage): boolean {
    return headers['x-7h3-envelope'] === undefined && headers.signature === undefined
  }

  handle(request: IncomingMessage, response: ServerResponse): void {
    if (asksForWebSocket(request)) sendFailure(request, response, failure('upgrade_not_supported'))
    else this.#policy.guard(request, response)
  }

  async reload(config: ServiceConfig): Promise<void> {
    await this.#parts.audit?.requireSameKey(auditOf(config))
    this.#policy = this.#apply(config, await loadServiceParties(config), this.#policy.routes)
  }

  close(): Promise<void> {
    return this.#upstream.close()
  }

  #apply(config: ServiceConfig, parties: ServiceParties, earlier: Routes | undefined): Policy {
    const { replay, log } = this.#parts
    const parts = { replayCache: replay.store, telemetry: this.#telemetry, onError: log.error }
    const guard = createGuard(config, parties, parts, (request, response) =>
      this.#admit({ request, response, verified: verifiedRequest(request), parties }),
    )
    const routes = new Routes(config.routes, earlier)
    this.#upstream.pointAt(config.upstream, config.timeoutMs)
    return { parties, routes, guard }
  }

  readonly #telemetry: Telemetry = (event) => {
    const { telemetry, log, audit } = this.#parts
    telemetry?.(event)
    if (!event.code) return
    log.refusal(event.code, event.reason!, event.sender)
    audit?.noteRefusal({ code: event.code, sender: isGrantRefusal(event.code) ? event.sender : undefined })
  }

  /** The rules that admit a request under the policy now in force, or the reason why none does. */
  #judge({ verified, parties }: Exchange, target: NormalTarget): Rule[] | string {
    const { parties: current, routes } = this.#policy
    const { sender, method, grant } = verified
    if (parties !== current && !stillHolds({ sender, keyId: keyIdOf(verified), grant }, parties, current))
      return grant ? 'A key of the sender or of its grant was removed' : "The sender's key was removed"
    return routes.admit(sender, method, target.path)
  }

  #admit(exchange: Exchange): void {
    const { sender, target: signedTarget } = exchange.verified
    const target = normaliseTarget(signedTarget)
    if (!target) return this.#refuse(exchange, failure('invalid_path'))
    const rules = this.#judge(exchange, target)
    if (typeof rules === 'string') return this.#refuse(exchange, failure('forbidden'), rules)
    const waitMs = consumeRate(rules, sender)
    if (waitMs > 0) {
      const headers = { 'retry-after': String(Math.ceil(waitMs / 1000)) }
      return this.#refuse(exchange, { ...failure('rate_limited'), headers })
    }
    this.#forward(exchange, target).catch((error: unknown) => {
      this.#parts.log.error(error)
      exchange.response.destroy()
    })
  }

  #refuse({ request, response, verified }: Exchange, refusal: Failure, reason = refusal.message): void {
    const { sender, method, target, grant } = verified
    const { code } = refusal
    // A query can hold secrets.
    const path = clip(splitAt('?', target)[0], MAX_LOGGED_PATH)
    this.#parts.log.refusal(code, `${method} ${path}: ${reason}`, sender)
    this.#parts.audit?.noteRefusal({
      code,
      sender,
      keyId: keyIdOf(verified),
      method,
      path,
      ...grantFields(grant),
    })
    sendFailure(request, response, refusal)
  }

  async #forward(exchange: Exchange, target: NormalTarget): Promise<void> {
    const { calls, audit, log } = this.#parts
    const { request, response, verified } = exchange
    const { sender, method, envelope, grant } = verified
    let hasOwnAnswer = false
    let noteOutcome: ((outcome: CallOutcome) => void) | undefined
    const relay = new Relay(request, response, (error) => {
      const code = isTimeout(error) ? 'gateway_timeout' : 'bad_gateway'
      log.add({ level: 'error', event: 'forward_failed', code, sender, message: error.message })
      fail(failure(code))
    })
    function finish(): void {
      calls.delete(call)
      relay.stop()
      const { headersSent, statusCode } = response
      const isCut = headersSent && !relay.isWhole && !hasOwnAnswer
      noteOutcome?.({ status: headersSent ? statusCode : CLIENT_LEFT, isError: isCut || undefined })
    }
    function fail(reason: Failure): void {
      hasOwnAnswer = !response.headersSent
      sendFailure(request, response, reason)
      finish()
    }
    const call: OpenCall = {
      sender,
      isAllowed: () => typeof this.#judge(exchange, target) !== 'string',
      cut(code) {
        log.refusal(code, `${method} ${clip(target.path.text, MAX_LOGGED_PATH)} was cut short`, sender)
        fail(failure(code))
      },
    }
    if (!calls.add(call)) return this.#refuse(exchange, failure('too_many_calls'))
    response.on('close', finish)

    if (audit) {
      const { messageId } = envelope.header
      const entry = { sender, keyId: keyIdOf(verified), method, target: target.path.text, messageId, grant }
      noteOutcome = await audit.begin(entry).catch(() => undefined)
      if (relay.isOver) return finish()
      if (!noteOutcome) return fail(failure('audit_unavailable'))
    }
    const headers = requestHeaders(request)
    headers[SENDER_HEADER] = senderHeaderValue(sender)
    if (grant) Object.assign(headers, grantHeaders(grant))
    // undici destroys its body on a failure, and destroying the request would leave no way to answer.
    const body = verified.streamed ? request.pipe(new PassThrough()) : verified.body
    this.#upstream.send({ method, path: target.path.text + target.query, headers, body }, relay)
  }
}
