import type { Rejection } from '../binding/index.js'
import type { RejectionCode } from '../errors.js'
import { isRecord } from '../internal/options.js'
import { INTERNAL_ERROR, failure, respond } from './json-rpc.js'
import type { JSONRPCResponse } from './sdk-types.js'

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
  ['replayed', 'it has seen the request before'],
  ['possibly_replayed', 'it may have run the request before; send it again only if that is safe'],
  ['audit_unavailable', 'it cannot write its audit log; try again later'],
  ['key_lookup_failed', 'it could not look up the key; try again'],
  ['store_full', 'its replay store is full; try again later'],
  ['store_unavailable', 'its replay store is unavailable; try again'],
] satisfies [RejectionCode, string][])

/** The error that ends a call whose answer failed verification. */
export function unverifiedAnswer(carrier: JSONRPCResponse, rejection: Rejection): JSONRPCResponse {
  const claimed = 'error' in carrier && isRecord(carrier.error?.data) ? carrier.error.data.code : undefined
  const reason = REFUSALS.get(claimed)
  const message = reason
    ? `The peer seems to have refused the request (${claimed}): ${reason}`
    : `The response failed verification: ${rejection.message}`
  return respond(
    carrier.id,
    failure(INTERNAL_ERROR, message, { code: reason ? claimed : rejection.code, verified: false }),
  )
}
