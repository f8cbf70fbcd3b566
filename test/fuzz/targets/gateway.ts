import { argumentChecker } from '../../../src/gateway/mcp/argument-rules.js'
import { readMessageLines } from '../../../src/gateway/mcp/message-lines.js'
import { Members, ambiguityIn } from '../../../src/internal/json-members.js'
import { parseJson } from '../../../src/internal/json.js'
import { isRecord } from '../../../src/internal/options.js'
import { type Target, same } from '../campaign.js'
import { TEXTS, bytesOf, chunksOf, jsonOf } from './fixtures.js'

const SAMPLES = [
  jsonOf({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'a', arguments: { path: TEXTS } } }),
  bytesOf(
    String.raw`{ "\u0061" : [1.0, {"b": "},\\"}], "arguments": {"path": "/data/a", "n": 1e2}, "": null }`,
  ),
]

/** These take only what `JSON.parse` has. */
const ofObjects = (run: (text: string) => unknown) => (input: Buffer) =>
  isRecord(parseJson(`${input}`)) ? run(`${input}`) : undefined

function readLines(chunks: Buffer[]) {
  const seen = { texts: [] as string[], oversized: 0 }
  const read = readMessageLines(200, {
    onText: (text) => seen.texts.push(text),
    onOversized: () => seen.oversized++,
  })
  for (const chunk of [...chunks, undefined]) read(chunk)
  return seen
}

export function gatewayTargets(): Target[] {
  const rule = { required: ['path'], properties: { path: { type: 'string', pattern: '^/data/' } } }
  const problemIn = argumentChecker([['read', rule]], [])
  const targets: (Partial<Target> & Pick<Target, 'name' | 'run'>)[] = [
    {
      name: 'json-members',
      run: ofObjects((text) => ({ text: String(Members.of(text)), ambiguity: ambiguityIn(text, 256) })),
      judge: (result, input) =>
        result && !same(JSON.parse(result.text), JSON.parse(`${input}`)) && 'The value has changed',
    },
    {
      name: 'argument-rules',
      samples: SAMPLES.slice(1),
      run: ofObjects((text) => (problemIn('read', text) ? undefined : JSON.parse(text).arguments)),
      judge: (input) => input && !input.path.startsWith('/data/') && 'The rule was passed',
    },
    {
      name: 'message-lines',
      run: (input) => ({ whole: readLines([input]), cut: readLines(chunksOf(input)) }),
      judge: ({ whole, cut }) => !same(whole, cut) && 'The lines depend on the chunks',
    },
  ]
  return targets.map((target) => ({ weight: 2, samples: SAMPLES, skipsCore: true, ...target }))
}
