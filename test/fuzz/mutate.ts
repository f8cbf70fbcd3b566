import type { Random } from './random.js'

const MAX_INPUT_BYTES = 40_000

const TOKENS = [
  ...[
    ...'"\\/{}[]:,.-+=eE019 \t\r\n\0\x1b\x1f\x7fé日\ue000\ufeff\ufffd🙂',
    '\r\n',
    '\\\\',
    '\\"',
    '\\n',
    '\\b',
  ],
  ...['\\u0000', '\\u0041', '\\u00e9', '\\ud83d', '\\ude42', '\\ud83d\\ude42', '\\uFFFF', '\\u12', '"a":1,'],
]
  .map((text) => Buffer.from(text))
  // Overlong, cut, surrogate and out-of-range UTF-8, then lengths at the edges of their fields.
  .concat(
    '80 bf c0af c2 e080af e282 eda080 f08f8080 f09f99 f4908080 ff 00000000 ffffffff 7fffffff ffffff7f 00000080 f2ffffff'
      .split(' ')
      .map((hex) => Buffer.from(hex, 'hex')),
  )

const JSON_VALUES = [
  ...'null true false 0 -0 -1 1.0 1.5 1e3 1e20 1e400 01 4294967296 9007199254740993 [] {} [[]] [null]'.split(
    ' ',
  ),
  ...[
    '""',
    '" "',
    '"__proto__"',
    '"constructor"',
    '"toString"',
    '"\\ud800"',
    '{"toString":0}',
    '{"length":1}',
  ],
  `"${'x'.repeat(1025)}"`,
].map((text) => Buffer.from(text))

const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*|true|false|null|\{[^{}]*\}(?=[,}])|\[[^[\]]*\](?=[,}])/gs

export function splice(bytes: Buffer, at: number, removed: number, added: Uint8Array): Buffer {
  return Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)])
}

/** Swaps a whole key or value, so that the text still parses and the checks behind the parser are reached. */
function swapJsonValue(bytes: Buffer, at: number, random: Random): Buffer {
  JSON_TOKEN.lastIndex = Math.max(0, bytes.lastIndexOf(random.pick([0x3a, 0x3a, 0x2c]), at))
  const token = JSON_TOKEN.exec(bytes.toString('latin1'))
  return token ? splice(bytes, token.index, token[0].length, random.pick(JSON_VALUES)) : bytes
}

const NOTHING = new Uint8Array(0)

/** May change `bytes` in place. Half of the edits keep the length, since other edits rarely get past a length field. */
function edit(bytes: Buffer, random: Random, samples: readonly Buffer[], tokens: readonly Buffer[]): Buffer {
  const at = random.below(bytes.length + 1)
  switch (random.below(14)) {
    case 0:
    case 1:
      bytes[at]! ^= 1 << random.below(8)
      return bytes
    case 2:
      bytes[at] = random.below(256)
      return bytes
    case 3:
      bytes[at]! += random.pick([-2, -1, 1, 2])
      return bytes
    case 4:
    case 5:
    case 6:
      random.pick(tokens).copy(bytes, at)
      return bytes
    case 7:
    case 8:
      return splice(bytes, at, 0, random.pick(tokens))
    case 9:
      return splice(bytes, at, random.below(4) === 0 ? bytes.length : 1 + random.below(8), NOTHING)
    case 10: {
      const token = random.pick(tokens)
      return splice(bytes, at, 0, Buffer.alloc(token.length * (1 + random.below(40)), token))
    }
    case 11: {
      const other = random.pick(samples)
      const from = random.below(other.length)
      return splice(
        bytes,
        at,
        random.below(2) * random.below(32),
        other.subarray(from, from + random.below(64)),
      )
    }
    default:
      return swapJsonValue(bytes, at, random)
  }
}

/** One of the samples after one edit or, less often, up to six. */
export function mutate(
  random: Random,
  samples: readonly Buffer[],
  tokens: readonly Buffer[] = TOKENS,
): Buffer {
  let bytes: Buffer = Buffer.from(random.pick(samples))
  for (let edits = random.pick([1, 1, 1, 1, 2, 2, 3, 6]); edits > 0; edits--)
    bytes = edit(bytes, random, samples, tokens)
  return bytes.subarray(0, MAX_INPUT_BYTES)
}
