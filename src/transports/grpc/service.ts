// A server's interceptors see only parsed messages, and parsing again need not give the bytes that were signed.
// So a signed service passes bytes through, and the interceptor parses them once they are verified.
import { invalidArgument, isRecord } from '../../internal/options.js'
import type { CallStatus, Codec, ServerMethod } from './library.js'
import { INTERNAL } from './status.js'

/** A grpc-js handler. One that streams its response gets no `reply`. */
type Handler = (
  call: { emit(event: 'error', status: CallStatus): unknown },
  reply?: (status: CallStatus) => void,
) => unknown

const NO_INTERCEPTOR = 'A signed service needs createServerInterceptor() among the interceptors of its server'

/** A method of a signed service. */
interface SignedMethod {
  codec: Codec
  /** Whether the interceptor has seen it. Until then, no call gets through. */
  isIntercepted: boolean
}

const signedMethods = new WeakMap<ServerMethod['requestDeserialize'], SignedMethod>()

function passBytes(method: ServerMethod): ServerMethod {
  const codec = { encode: method.responseSerialize as Codec['encode'], decode: method.requestDeserialize }
  const state = { codec, isIntercepted: false }
  const pass = (bytes: Uint8Array): Uint8Array => {
    if (state.isIntercepted) return bytes
    throw invalidArgument(NO_INTERCEPTOR)
  }
  signedMethods.set(pass, state)
  return { ...method, requestDeserialize: pass, responseSerialize: pass }
}

function signedService<Service extends object>(service: Service): Service {
  const methods = isRecord(service) ? (Object.entries(service) as [string, ServerMethod][]) : []
  if (methods.length === 0 || methods.some(([, method]) => typeof method?.requestDeserialize !== 'function'))
    throw invalidArgument('service must be a service definition, such as Greeter.service')
  return Object.fromEntries(methods.map(([name, method]) => [name, passBytes(method)])) as Service
}

/** A streamed request's handler starts before any message is parsed, so it needs a check of its own. */
function closedUntilIntercepted(method: ServerMethod, handler: Handler): Handler {
  const state = signedMethods.get(method.requestDeserialize)!
  return (call, reply) => {
    if (state.isIntercepted) return handler(call, reply)
    const status = { code: INTERNAL, details: `7h3: ${NO_INTERCEPTOR}` }
    return reply ? reply(status) : call.emit('error', status)
  }
}

/**
 * Adds a service whose handlers see only verified calls. Use it in place of `server.addService`. Without
 * `createServerInterceptor`, none of its handlers runs.
 */
export function addSignedService(
  server: { addService(service: never, handlers: never): void },
  service: object,
  handlers: object,
): void {
  if (typeof server?.addService !== 'function' || !isRecord(handlers))
    throw invalidArgument('addSignedService() takes a server, a service definition and its handlers')
  const signed = signedService(service)
  const closed = Object.entries(signed).map(([name, method]: [string, ServerMethod]) => {
    const handler = (handlers[name] ?? handlers[method.originalName ?? name]) as Handler | undefined
    return [name, handler && closedUntilIntercepted(method, handler.bind(handlers))]
  })
  server.addService(signed as never, Object.fromEntries(closed) as never)
}

/** Gives the codec of a signed service's method, and opens the method. The caller must verify its calls. */
export function takeOverMethod(method: ServerMethod): Codec | undefined {
  const state = signedMethods.get(method.requestDeserialize)
  if (state) state.isIntercepted = true
  return state?.codec
}
