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

const UNGUARDED = 'A signed service needs createServerInterceptor() among the interceptors of its server'

interface Passage {
  codec: Codec
  isGuarded: boolean
}

const passages = new WeakMap<ServerMethod['requestDeserialize'], Passage>()

function passBytes(method: ServerMethod): ServerMethod {
  const codec = { encode: method.responseSerialize as Codec['encode'], decode: method.requestDeserialize }
  const passage = { codec, isGuarded: false }
  const pass = (bytes: Uint8Array): Uint8Array => {
    if (passage.isGuarded) return bytes
    throw invalidArgument(UNGUARDED)
  }
  passages.set(pass, passage)
  return { ...method, requestDeserialize: pass, responseSerialize: pass }
}

function signedService<Service extends object>(service: Service): Service {
  const methods = isRecord(service) ? (Object.entries(service) as [string, ServerMethod][]) : []
  if (methods.length === 0 || methods.some(([, method]) => typeof method?.requestDeserialize !== 'function'))
    throw invalidArgument('service must be a service definition, such as Greeter.service')
  return Object.fromEntries(methods.map(([name, method]) => [name, passBytes(method)])) as Service
}

/** The handler of a streamed request starts before any message is parsed, so parsing alone cannot keep it closed. */
function closedUntilGuarded(method: ServerMethod, handler: Handler): Handler {
  const passage = passages.get(method.requestDeserialize)!
  return (call, reply) => {
    if (passage.isGuarded) return handler(call, reply)
    const status = { code: INTERNAL, details: `7h3: ${UNGUARDED}` }
    return reply ? reply(status) : call.emit('error', status)
  }
}

/** `server.addService`, for handlers that must see only verified calls. Without the interceptor, none of them runs. */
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
    return [name, handler && closedUntilGuarded(method, handler.bind(handlers))]
  })
  server.addService(signed as never, Object.fromEntries(closed) as never)
}

/** The codec of a signed service's method, whose caller thereby takes on its verification. */
export function guard(method: ServerMethod): Codec | undefined {
  const passage = passages.get(method.requestDeserialize)
  if (passage) passage.isGuarded = true
  return passage?.codec
}
