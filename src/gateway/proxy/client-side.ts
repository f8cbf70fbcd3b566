// Beside a client: signs its requests for one service, and gives it only verified responses.
import type { IncomingMessage, ServerResponse } from 'node:http'
import { pipeline } from 'node:stream/promises'
import { Fault } from '../../internal/fault.js'
import { peekNodeBody } from '../../internal/http/node-body.js'
import { linger } from '../../internal/http/node-linger.js'
import { DEFAULT_MAX_BYTES } from '../../internal/limits.js'
import { UnverifiedResponseError } from '../../transports/http/index.js'
import type { OpenCall } from '../open-calls.js'
import { type Failure, failure, sendFailure } from './answers.js'
import { type Signer, loadSigner } from './client-signer.js'
import type { ClientConfig } from './config.js'
import { isLocalProgram } from './local-program.js'
import { fetchedHeaders, headersForFetch } from './plain-fetch.js'
import { type Operation, type Side, asksForWebSocket } from './side.js'

/** A server's refusals and a load balancer's errors are never signed. Any other unverified status becomes a 502. */
const UNSIGNED_STATUSES = [401, 403, 409, 413, 429, 502, 503, 504]
const SEE_LOG = "The service's log gives the cause"
const CHECK_KEYS = "Check that service.keys has the service's current key"

const hasBody = ({ headers }: IncomingMessage): boolean =>
  Number(headers['content-length']) > 0 || headers['transfer-encoding'] !== undefined

function refusalOf(request: IncomingMessage): Failure | undefined {
  const { method, url } = request
  if (!isLocalProgram(request)) return failure('not_local')
  if (asksForWebSocket(request)) return failure('upgrade_not_supported')
  // Anything else, put after the service's origin, could name another host.
  if (!url!.startsWith('/')) return failure('invalid_path')
  const fetchRefuses = method === 'TRACE' || ((method === 'GET' || method === 'HEAD') && hasBody(request))
  return fetchRefuses ? failure('invalid_request') : undefined
}

/** It has nothing of an unverified response but, for a refusal, the status. */
function failureOf(error: unknown): Failure {
  if (!(error instanceof UnverifiedResponseError)) return failure('bad_gateway')
  const { code, status, message } = error
  const headers = { 'x-sealwire-unverified': code }
  const hint = code === 'unknown_key' || code === 'bad_signature' ? CHECK_KEYS : SEE_LOG
  return {
    status: UNSIGNED_STATUSES.includes(status) ? status : 502,
    code,
    message: `${message}. ${hint}`,
    headers,
  }
}

/** Each chunk starts the wait for the response again. */
async function* upload(request: IncomingMessage, timer: NodeJS.Timeout): AsyncGenerator<Uint8Array> {
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    timer.refresh()
    yield chunk as Uint8Array
  }
}

export class ClientSide implements Side<ClientConfig> {
  readonly checks = {}
  readonly mayGetStatus = isLocalProgram
  readonly #operation: Operation
  #signer: Signer

  constructor(signer: Signer, operation: Operation) {
    this.#signer = signer
    this.#operation = operation
  }

  get id(): string {
    return this.#signer.id
  }

  handle(request: IncomingMessage, response: ServerResponse): void {
    const refusal = refusalOf(request)
    if (!refusal) return void this.#forward(request, response)
    this.#operation.log.refusal(refusal.code, refusal.message, undefined)
    sendFailure(request, response, refusal)
  }

  async reload(config: ClientConfig): Promise<void> {
    this.#signer = await loadSigner(config, this.#operation.telemetry)
  }

  async #forward(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { calls, log } = this.#operation
    const { id, config, signedFetch } = this.#signer
    const { service, streamUploads, timeoutMs, maxBodyBytes = DEFAULT_MAX_BYTES } = config
    const stop = new AbortController()
    function fail(reason: Failure, message = reason.message): void {
      if (stop.signal.aborted) return
      log.add({ level: 'error', event: 'forward_failed', code: reason.code, message })
      sendFailure(request, response, reason)
      stop.abort()
    }
    const call: OpenCall = { sender: id, isAllowed: () => true, cut: (reason) => fail(failure(reason)) }
    if (!calls.add(call)) return fail(failure('too_many_calls'))
    const timer = setTimeout(() => fail(failure('gateway_timeout')), timeoutMs)
    response.on('close', () => {
      calls.delete(call)
      clearTimeout(timer)
      if (!response.writableFinished) stop.abort()
    })

    try {
      let body
      if (hasBody(request))
        body = streamUploads ? upload(request, timer) : await peekNodeBody(request, response, maxBodyBytes)
      // Any other fault means that the client has left.
      if (body instanceof Fault) return body.code === 'too_large' ? fail(failure(body.code)) : undefined
      const init = { method: request.method, headers: headersForFetch(request), body, signal: stop.signal }
      const options = { ...init, duplex: 'half', redirect: 'manual' } as RequestInit
      const fetched = await signedFetch(service.url + request.url, options)
      clearTimeout(timer)
      response.writeHead(fetched.status, fetchedHeaders(fetched, service.url))
      if (!fetched.headers.has('content-length')) response.flushHeaders()
      // The service may have answered before the end of an upload.
      linger(request, response)
      await pipeline(fetched.body ?? [], response)
    } catch (error) {
      const reason = failureOf(error)
      fail(reason, error instanceof UnverifiedResponseError ? reason.message : (error as Error).message)
    }
  }
}
