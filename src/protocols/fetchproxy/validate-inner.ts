import { ProtocolError } from './errors.js'
import { KNOWN_CAPABILITIES } from './frames.js'
import type { InnerFrame, Op, ReadStorageInit } from './inner-frames.js'
import {
  type Fields,
  type Rule,
  all,
  closed,
  distinct,
  enforce,
  integer,
  listOf,
  mapOf,
  must,
  nonEmpty,
  object,
  oneOf,
  open,
  selectBy,
  text,
} from './rules.js'
import {
  boolean,
  capturePath,
  cookiePath,
  hostname,
  httpUrl,
  name,
  origin,
  pointer,
  positiveInteger,
  string,
} from './values.js'

const filled = text('a non-empty string', /./s)
const keys = listOf(filled, nonEmpty, distinct())
const stringMap = mapOf(string)
const capture: Fields = { host: hostname, 'path?': capturePath, 'timeoutMs?': positiveInteger }

const ESCAPING_PATH = /^(?:[/\\]|[A-Za-z]:)|(?:^|[/\\])\.\.(?:[/\\]|$)/
const filename = text('a relative path without ..', { test: (value) => !ESCAPING_PATH.test(value) })

/** One rule for an object that has `field`, and another for the rest. */
function ifPresent(field: string, present: Rule, absent: Rule): Rule {
  return all(object, (value: Record<string, unknown>) =>
    (value[field] === undefined ? absent : present)(value),
  )
}

const readStorage = all(
  closed({ origin, keys, 'pointers?': mapOf(closed({ storageKey: name, jsonPointer: pointer })) }),
  ({ keys, pointers = {} }: ReadStorageInit) => {
    const asked = new Set(keys)
    const holds = Object.values(pointers).every(({ storageKey }) => asked.has(storageKey))
    return holds ? undefined : '.pointers: every storageKey must be one of keys'
  },
)

const OPERATIONS: Record<Op, { init: Rule; result: Rule }> = {
  fetch: {
    init: open({
      url: httpUrl,
      tabUrl: httpUrl,
      method: string,
      'headers?': stringMap,
      'body?': string,
      'inPage?': boolean,
      'credentials?': oneOf('include', 'omit'),
    }),
    result: open({ status: positiveInteger, url: string, body: string }),
  },
  read_cookies: {
    init: ifPresent('tabUrl', closed({ tabUrl: httpUrl }), closed({ origin, keys, 'path?': cookiePath })),
    result: ifPresent(
      'cookies',
      open({ cookies: string, 'values?': must('not come with cookies', () => false) }),
      open({ values: stringMap }),
    ),
  },
  write_cookies: {
    init: closed({ origin, cookies: listOf(closed({ name, value: string }), nonEmpty), 'path?': cookiePath }),
    result: open({ written: listOf(string) }),
  },
  read_local_storage: { init: readStorage, result: open({ values: stringMap }) },
  read_session_storage: { init: readStorage, result: open({ values: stringMap }) },
  read_indexed_db: {
    init: closed({ origin, database: name, store: name, keys }),
    result: open({ values: object }),
  },
  capture_request_header: {
    init: closed({ ...capture, headerName: string }),
    result: open({ value: string }),
  },
  capture_redirect: { init: closed(capture), result: open({ value: string }) },
  read_dom: { init: closed({ origin, names: keys }), result: open({ values: stringMap }) },
  read_dom_list: { init: closed({ origin, name: filled }), result: open({ rows: listOf(stringMap) }) },
  graphql_query: {
    init: closed({ name: filled, variables: object, 'tabUrl?': string }),
    result: open({ data: object }),
  },
  download: {
    init: closed({ url: httpUrl, 'filename?': filename, 'timeoutMs?': positiveInteger }),
    result: open({
      value: closed({ path: string, bytes: integer(0), 'mime?': string, 'finalUrl?': string }),
    }),
  },
}

export const OPS = Object.keys(OPERATIONS) as Op[]

const perOp = (rule: (op: Op) => Rule): Record<string, Rule> =>
  Object.fromEntries(OPS.map((op) => [op, rule(op)]))

const success = selectBy(
  'op',
  perOp((op) => OPERATIONS[op].result),
  'fetch',
)
const failure = open({ error: string, 'op?': oneOf(...KNOWN_CAPABILITIES, 'graphql_query'), 'code?': string })

const innerFrame = selectBy('type', {
  ping: object,
  pong: object,
  request: selectBy(
    'op',
    perOp((op) => open({ id: positiveInteger, init: OPERATIONS[op].init })),
  ),
  response: all(open({ id: positiveInteger, ok: boolean }), (frame: { ok: boolean }) =>
    (frame.ok ? success : failure)(frame),
  ),
})

/** Checks the shape of a parsed inner frame, and throws a `ProtocolError` if it is wrong. It knows no scope. */
export function validateInnerFrame(raw: unknown): InnerFrame {
  enforce(innerFrame, raw, 'inner')
  const frame = raw as InnerFrame
  return frame.type === 'ping' || frame.type === 'pong' ? { type: frame.type } : frame
}

/** Checks a frame of our own before it is sent, so that the mistake shows on the side that made it. */
export function serializeInnerFrame(frame: InnerFrame): string {
  enforce(innerFrame, frame, 'inner')
  try {
    return JSON.stringify(frame)
  } catch {
    throw new ProtocolError('inner: must be JSON, with no cycle or bigint')
  }
}
