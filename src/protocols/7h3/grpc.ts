// 7h3's gRPC binding: the metadata holds an envelope that says who calls, and nothing about the call.
import {
  type Accepted,
  type Envelope,
  type ReceiveResult,
  type Rejection,
  refuse,
  refuseEncryption,
  unbound,
} from '../../binding/index.js'
import { viewBytes } from '../../internal/bytes.js'
import { Fault, malformed, mismatch } from '../../internal/fault.js'
import { toAsciiJson } from '../../internal/json.js'
import { optionChecker } from '../../internal/option-names.js'
import {
  type ErrorHook,
  invalidArgument,
  isRecord,
  requireErrorHook,
  requireFunction,
} from '../../internal/options.js'
import { METADATA_KEY } from '../../transports/grpc/seals.js'
import { RejectionError, requestStatus } from '../../transports/grpc/status.js'
import {
  SIGN_OPTIONS,
  type SignOptions,
  VERIFY_OPTIONS,
  type VerifyOptions,
  checkVerifier,
  optionalId,
  taskFault,
  ttlFor,
} from './plain.js'

export { METADATA_KEY as GRPC_METADATA_KEY }

interface KeyOption {
  /** Default `7h3-envelope-bin`. */
  metadataKey?: string
}

/** What `signGrpcCall` takes. */
export interface SignGrpcOptions extends SignOptions, KeyOption {}
/** What `verifyGrpcCall` and `withGrpcVerification` take. */
export interface VerifyGrpcOptions extends VerifyOptions, KeyOption {
  /** Gets what the handler of `withGrpcVerification` throws. Default `console.error`. */
  onError?: ErrorHook
}

/** grpc-js's `Metadata`, or a plain object of text or bytes. */
export type GrpcMetadata = { get(key: string): unknown } | Readonly<Record<string, unknown>>

/**
 * The verdict of `verifyGrpcCall`. `code` is a gRPC status. It and `message` are fit for the caller, and `rejection`
 * is for your log.
 */
export type GrpcResult = Accepted | { ok: false; code: number; message: string; rejection: Rejection }

/** The call that a gRPC handler gets, described by shape. */
export interface GrpcCall {
  metadata: GrpcMetadata
  emit?(event: 'error', error: Error): unknown
}

const CONTENT = 'grpc-call'
/** What grpc-js answers for a handler that throws. The error itself could hold a secret. */
const HANDLER_FAILED = { code: 2, message: 'Unknown error' }

const checkSignOptions = /* @__PURE__ */ optionChecker<SignGrpcOptions>({
  ...SIGN_OPTIONS,
  metadataKey: ['headerName'],
})
const checkVerifyOptions = /* @__PURE__ */ optionChecker<VerifyGrpcOptions>({
  ...VERIFY_OPTIONS,
  metadataKey: ['headerName'],
  onError: [],
})

const keyOf = ({ metadataKey }: KeyOption): string => optionalId('metadataKey', metadataKey) ?? METADATA_KEY

function checkedKey(options: VerifyGrpcOptions): string {
  checkVerifyOptions(options)
  checkVerifier('gRPC', options)
  return keyOf(options)
}

/**
 * Signs the metadata for one call. It says who calls, and covers neither the method nor the request. grpc-js wants
 * the value of a `-bin` key as a `Buffer`.
 */
export async function signGrpcCall(options: SignGrpcOptions): Promise<Record<string, string>> {
  checkSignOptions(options)
  const ttlMs = ttlFor(options, 60_000)
  refuseEncryption('gRPC', { sender: options.sender })
  const message = { intent: 'TASK', content: CONTENT, recipient: options.recipient, ttlMs } as const
  return { [keyOf(options)]: toAsciiJson(await unbound.sign(options.sender, message, { format: 'json' })) }
}

async function receiveCall(metadata: GrpcMetadata, options: VerifyGrpcOptions): Promise<ReceiveResult> {
  const key = checkedKey(options)
  const { receiver, peer } = options
  if (!isRecord(metadata)) throw invalidArgument("metadata must be grpc-js's Metadata or a plain object")
  const found: unknown =
    typeof metadata.get === 'function' ? metadata.get(key) : (metadata as Record<string, unknown>)[key]
  const [value, ...others] = [found ?? []].flat()
  if (value === undefined)
    return refuse(receiver, new Fault('missing_signature', `The metadata has no ${key}`))
  const wire = typeof value === 'string' ? value : viewBytes(value)
  if (wire === undefined || others.length > 0)
    return refuse(receiver, malformed(`${key} must have one value, of text or bytes`))
  const check = (envelope: Envelope): true | Fault =>
    taskFault(envelope, peer) ??
    (envelope.body.content === CONTENT || mismatch('The message was not signed for a gRPC call'))
  return unbound.receive(receiver, wire, { check })
}

/** Verifies a call's metadata and uses it up. */
export async function verifyGrpcCall(
  metadata: GrpcMetadata,
  options: VerifyGrpcOptions,
): Promise<GrpcResult> {
  const result = await receiveCall(metadata, options)
  if (result.ok) return result
  const { code, details } = requestStatus(new RejectionError(result))
  return { ok: false, code, message: details, rejection: result }
}

/** How to end a grpc-js call with a status. Any other call has no such way. */
function enderOf(call: GrpcCall, callback: unknown): ErrorHook | undefined {
  if (typeof callback === 'function') return callback as ErrorHook
  return call.emit && 'write' in call ? (error) => call.emit!('error', error as Error) : undefined
}

/** Wraps a gRPC handler so that it runs only for a verified call, with the envelope as `call['7h3Envelope']`. */
export function withGrpcVerification<Call extends GrpcCall, Rest extends unknown[], Result>(
  handler: (call: Call & { '7h3Envelope': Envelope }, ...rest: Rest) => Result,
  options: VerifyGrpcOptions,
): (call: Call, ...rest: Rest) => Promise<Result | undefined> {
  requireFunction('handler', handler)
  checkedKey(options)
  const onError = requireErrorHook(options.onError)
  return async (call, ...rest) => {
    // grpc-js ignores a handler's promise, so a throw would end the process.
    const end = enderOf(call, rest[0])
    let status = HANDLER_FAILED
    try {
      const result = await verifyGrpcCall(call.metadata, options)
      if (result.ok) return await handler(Object.assign(call, { '7h3Envelope': result.envelope }), ...rest)
      status = result
    } catch (error) {
      if (!end) throw error
      onError(error)
    }
    const error = Object.assign(new Error(status.message), { code: status.code })
    if (!end) throw error
    end(error)
    return undefined
  }
}
