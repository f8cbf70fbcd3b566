import reference from 'canonicalize'
import { canonicalize, canonicalizeJson } from '../../../src/canonical/index.js'
import type { Target } from '../campaign.js'
import { Random } from '../random.js'
import { TEXTS, bytesOf, jsonOf, parse, parsedBy } from './fixtures.js'

const keyed = (keys: string[]) => Object.fromEntries(keys.map((key, index) => [key, index]))

const DOCUMENTS = [
  ...TEXTS.map((text) => jsonOf({ z: text, [text]: [true, false, null] })),
  jsonOf(keyed([...'qwertyuiopasdfg'])),
  jsonOf(
    keyed(['\ue000', '🙂', '\uffff', 'é', 'a long shared prefix 2', 'a long shared prefix 1', '', '\n']),
  ),
  bytesOf('\ufeff { "b" : [ 1.0 , -0 , 1e20 , 2E-7 ] ,\r\n\t"a" : { "y" : { } , "x" : [ [ ] ] } } '),
  bytesOf('{"\\u0062":"\\ud83d\\ude42\\/\\u000a","a\\\\":"\\\\\\\\\\"\\u001F","c":0.1}'),
  bytesOf('[1e20,1e20,1e20,9e20,1e20,1e20,1e20,1e20]'),
]

/** Doubles of every size in several spellings, and decimals exactly halfway between two of them. */
function numberSamples(): Buffer[] {
  const random = new Random(2)
  return Array.from({ length: 4000 }, () => {
    const significand = 2 ** 52 + random.below(2 ** 20) * 2 ** 32 + random.next()
    const value = significand * 2 ** (random.below(8) ? random.below(110) - 95 : random.below(2040) - 1120)
    const places = 1 + random.below(6)
    const halfway = `${(BigInt(significand) * 2n + 1n) * 5n ** BigInt(places)}e-${places}`
    const power = 2 ** (random.below(100) - 40)
    const short = value.toPrecision(1 + random.below(20))
    return [`${value}`, `${-value}`, short, value.toExponential(16), halfway, `${power}`]
  })
    .flat()
    .map(bytesOf)
}

function differsFromReference(canonical: string | Uint8Array, input: Buffer) {
  try {
    return `${bytesOf(canonical)}` !== reference(parse(input)) && 'Another implementation gives other text'
  } catch {
    return 'It took text that JSON.parse or another implementation refuses'
  }
}

export function canonicalTargets(): Target[] {
  const fromText = { run: canonicalizeJson, mayThrow: true, judge: differsFromReference }
  const numbers = numberSamples()
  return [
    { name: 'canonical-text', weight: 100, samples: DOCUMENTS, ...fromText },
    {
      name: 'canonical-numbers',
      weight: 100,
      samples: numbers,
      tokens: [...'01234567890599.e-', 'e-1', 'e1', '00', '99'].map(bytesOf),
      ...fromText,
    },
    {
      name: 'canonical-values',
      weight: 15,
      samples: [...DOCUMENTS, ...[0, 1, 2].map((at) => bytesOf(`[${numbers.slice(at * 6, at * 6 + 6)}]`))],
      run: parsedBy(canonicalize),
      mayThrow: true,
      judge: (text, input) => text !== undefined && differsFromReference(text, input),
    },
  ]
}
