// What `connect` says when a call fails. A model may read it, so nothing unsigned is ever quoted.
import { isRecord } from '../../../internal/options.js'
import { HEADER_MISMATCH, type RpcError } from '../../../mcp/json-rpc.js'
import type { JSONRPCErrorResponse } from '../../../mcp/sdk-types.js'
import { unverifiedAnswer } from '../../../mcp/unverified-answer.js'
import type { Rejection } from '../../../messaging/result.js'

const CLOCKS = "Set this machine's clock, and the gateway's"
const PEER_KEY = "Give --peer-key the gateway's current public key"

/** For a request that the gateway refused. */
const REFUSED: Partial<Record<string, string>> = {
  unknown_key:
    "Add this caller's public key to the gateway's callers, or check --id and --key-id. It may also be revoked",
  bad_signature: "Give --key the private half of the key that is in the gateway's callers",
  wrong_recipient: `${PEER_KEY}, or its id as --peer`,
  clock_skew: CLOCKS,
  expired: CLOCKS,
}

/** For an answer that `connect` refused. */
const UNTRUSTED: Partial<Record<string, string>> = {
  unknown_key: PEER_KEY,
  bad_signature: PEER_KEY,
  clock_skew: CLOCKS,
  expired: CLOCKS,
}

/** Adds the fix to an error from `unverifiedAnswer`. `ownCode` is why the answer itself was not taken. */
export function withAdvice(error: RpcError, ownCode: string): RpcError {
  const code = isRecord(error.data) ? String(error.data.code) : ''
  const fix = (code === ownCode ? UNTRUSTED : REFUSED)[code]
  const outcome = code === ownCode ? '. The call may have run' : ''
  return fix ? { ...error, message: `${error.message}${outcome}. ${fix}` } : error
}

/** For an unsigned error that comes with a status of its own. */
export function refusalIn(carrier: JSONRPCErrorResponse, rejection: Rejection): string | undefined {
  if (carrier.error?.code === HEADER_MISMATCH)
    return 'The gateway found that the MCP headers differ from the request'
  const { error } = unverifiedAnswer(carrier, rejection) as JSONRPCErrorResponse
  return (error.data as { code: string }).code === rejection.code
    ? undefined
    : withAdvice(error, rejection.code).message
}

export function statusProblem(status: number): string {
  if (status === 413) return "The request exceeds the gateway's maxBytes, or the limit of a proxy before it"
  return `The gateway answered with HTTP status ${status}${status === 404 ? '. Its URL ends with /mcp' : ''}`
}

export const HUNG_UP = 'The connection to the gateway ended before the answer'

export const connectionProblem = ({ code }: NodeJS.ErrnoException): string =>
  `The request did not get through to the gateway${code ? ` (${code})` : ''}`
