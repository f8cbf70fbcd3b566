// Times one suite in this process and prints a row of JSON for each comparison.
import { parseArgs } from 'node:util'
import type { Comparison } from './comparison.js'
import { readDataSet } from './data/read.js'
import { useData } from './data/samples.js'
import { FULL_EFFORT, ONCE, measure } from './measure.js'

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { check: { type: 'boolean' }, grep: { type: 'string', default: '' } },
})
// Code behind a socket or an SDK is large, and takes far longer to be compiled.
const WARM_UP_MS: Record<string, number> = {
  gateway: 2500,
  mcp: 2000,
  proxy: 2500,
  http: 1200,
  delegation: 1200,
  grpc: 600,
  streams: 600,
  stores: 400,
  queue: 300,
  websocket: 300,
}
// Where two or three processes share the cores, single rounds differ by half.
const ROUNDS: Record<string, number> = { stores: 21, proxy: 11, gateway: 11, delegation: 21 }
const suite = positionals[0]!
const effort = values.check
  ? ONCE
  : {
      ...FULL_EFFORT,
      warmUpMs: WARM_UP_MS[suite] ?? FULL_EFFORT.warmUpMs,
      rounds: ROUNDS[suite] ?? FULL_EFFORT.rounds,
    }
useData(readDataSet)
const { default: comparisons } = (await import(`./suites/${suite}.js`)) as { default: Comparison[] }

for (const comparison of comparisons.filter(({ work }) => new RegExp(values.grep).test(work))) {
  const row = await measure(comparison, effort)
  console.log(values.check ? `runs: ${row.work}` : JSON.stringify(row))
}
