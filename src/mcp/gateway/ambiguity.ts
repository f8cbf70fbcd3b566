// The policy must judge what the server will read. So a message that two parsers could read differently is refused.
import { foldCase } from '../../internal/http/path.js'
import { ambiguityIn } from '../../internal/json-members.js'
import { isRecord } from '../../internal/options.js'
import { type Call, INVALID_REQUEST, RESERVED_PREFIX, VERSION_KEY, isCall, isRequest } from '../json-rpc.js'
import type { JSONRPCMessage } from '../sdk-types.js'
import { LISTEN, OWN_PREFIX } from '../sessions.js'
import { type Answer, clip, deny } from './answer.js'
import { SUBSCRIPTION_KEY } from './upstream.js'

const MAX_DEPTH = 256

/** Makes a search of an object's own keys for one that differs from these only in case. Go's JSON parser folds them. */
export function lookAlikeFinder(names: Iterable<string>): (value: unknown) => string | undefined {
  const exact = new Set(names)
  const folded = new Set([...exact].map(foldCase))
  return (value) =>
    isRecord(value)
      ? Object.keys(value).find((key) => !exact.has(key) && folded.has(foldCase(key)))
      : undefined
}

const inParams = /* @__PURE__ */ lookAlikeFinder(
  `_meta name arguments uri type ref argument context cursor task taskId level notifications resourceSubscriptions
  inputResponses requestState`.split(/\s+/),
)
const inMeta = /* @__PURE__ */ lookAlikeFinder([
  'progressToken',
  `${OWN_PREFIX}sender`,
  `${OWN_PREFIX}onBehalfOf`,
  `${RESERVED_PREFIX}related-task`,
  SUBSCRIPTION_KEY,
  VERSION_KEY,
])

const NEEDS_ID =
  /^(initialize$|ping$|(server|tools|prompts|resources|tasks|subscriptions|completion|logging)\/)/

function problemOf(call: Call): string | undefined {
  if (!isRequest(call) && (NEEDS_ID.test(call.method) || call.method === LISTEN))
    return 'is a request without an id'
  const { params } = call
  const key =
    inParams(params) ?? inParams(params?.ref) ?? inParams(params?.notifications) ?? inMeta(params?._meta)
  return key && `has the key '${clip(key)}', which differs only in case from one of MCP's`
}

export function ambiguityOf(message: JSONRPCMessage, text: string): Answer | undefined {
  const found = ambiguityIn(text, MAX_DEPTH)
  const problem = found
    ? { repeated: 'repeats a key', deep: `nests more than ${MAX_DEPTH} levels` }[found]
    : isCall(message) && problemOf(message)
  return problem ? deny('ambiguous_json', INVALID_REQUEST, `The message ${problem}`) : undefined
}
