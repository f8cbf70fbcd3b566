// A server's interceptors see only parsed messages, and parsing again need not give the bytes that were signed.
// So a signed service passes bytes through, and the interceptor parses them once they are verified.
import { invalidArgument, isRecord } from '../../support/options.js'
import type { Codec, ServerMethod } from './library.js'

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
    throw invalidArgument(
      'A signed service needs createServerInterceptor() among the interceptors of its server',
    )
  }
  passages.set(pass, passage)
  return { ...method, requestDeserialize: pass, responseSerialize: pass }
}

/** Prepares a service definition for one server that has Sealwire's interceptor. Give the result to `addService`. */
export function signedService<Service extends object>(service: Service): Service {
  const methods = isRecord(service) ? (Object.entries(service) as [string, ServerMethod][]) : []
  if (methods.length === 0 || methods.some(([, method]) => typeof method?.requestDeserialize !== 'function'))
    throw invalidArgument('signedService() takes a service definition, such as Greeter.service')
  return Object.fromEntries(methods.map(([name, method]) => [name, passBytes(method)])) as Service
}

/** The codec of a signed service's method, whose caller thereby takes on its verification. */
export function guard(method: ServerMethod): Codec | undefined {
  const passage = passages.get(method.requestDeserialize)
  if (passage) passage.isGuarded = true
  return passage?.codec
}
