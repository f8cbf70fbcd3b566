// Times one suite in this process and prints a row of JSON for each comparison.
import { parseArgs } from 'node:util'
import type { Comparison } from './comparison.js'
import { FULL_EFFORT, measure } from './measure.js'

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { check: { type: 'boolean' }, grep: { type: 'string', default: '' } },
})
const effort = values.check ? { rounds: 1, msPerRound: 0 } : FULL_EFFORT
const { default: comparisons } = (await import(`./suites/${positionals[0]}.js`)) as { default: Comparison[] }

for (const comparison of comparisons.filter(({ work }) => new RegExp(values.grep).test(work))) {
  const row = await measure(comparison, effort)
  console.log(values.check ? `runs: ${row.work}` : JSON.stringify(row))
}
