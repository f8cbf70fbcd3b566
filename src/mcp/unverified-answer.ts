import type { Rejection } from '../binding/index.js'
import type { RejectionCode } from '../errors.js'
import { isRecord } from '../internal/options.js'
import { INTERNAL_ERROR, failure, respond } from './json-rpc.js'
import type { JSONRPCResponse, RequestId } from './sdk-types.js'

// A refusal is unsigned, and a model may read the error. So we show our own text for its code, never the peer's.
const REFUSALS = new Map<unknown, string>([
  ['unknown_key', 'it does not know this sender and keyId'],
  ['bad_signature', 'it holds another key for this sender'],
  ['wrong_recipient', 'it has another id than the one given as peer'],
  ['binding_mismatch', 'it expects another sender, or the request was altered'],
  ['clock_skew', 'this clock is ahead of its own'],
  ['expired', 'the request had expired; compare the clocks'],
  ['too_large', 'the request exceeds its maxBytes'],
  ['policy_denied', 'its policy does not allow the request'],
  ['encryption_required', 'it takes only encrypted messages'],
  ['decrypt_failed', 'it has no key that decrypts the request'],
  ['replayed', 'it has seen the request before'],
  ['possibly_replayed', 'it may have run the request before; send it again only if that is safe'],
  ['audit_unavailable', 'it cannot write its audit log; try again later'],
  ['key_lookup_failed', 'it could not look up the key; try again'],
  ['store_full', 'its replay store is full; try again later'],
  ['store_unavailable', 'its replay store is unavailable; try again'],
] satisfies [RejectionCode, string][])

const UNSIGNED_FAILURE =
  'The peer seems unable to sign or encrypt its answer, so the request may have run. ' +
  "It may lack this caller's encryption key: see its log"

/** Sent unsigned in place of an answer that could not be signed or encrypted. It says nothing of that answer. */
export const unsignedFailure = (id: RequestId | undefined): JSONRPCResponse =>
  respond(id, failure(INTERNAL_ERROR, 'Internal error'))

/** The error that ends a call whose answer failed verification. */
export function unverifiedAnswer(carrier: JSONRPCResponse, rejection: Rejection): JSONRPCResponse {
  const error = 'error' in carrier ? carrier.error : undefined
  const claimed = isRecord(error?.data) ? error.data.code : undefined
  const isUnsignedFailure = error?.code === INTERNAL_ERROR && rejection.code === 'missing_signature'
  const reason = REFUSALS.get(claimed)
  const message = reason
    ? `The peer seems to have refused the request (${claimed}): ${reason}`
    : isUnsignedFailure
      ? UNSIGNED_FAILURE
      : `The response failed verification: ${rejection.message}`
  return respond(
    carrier.id,
    failure(INTERNAL_ERROR, message, { code: reason ? claimed : rejection.code, verified: false }),
  )
}
