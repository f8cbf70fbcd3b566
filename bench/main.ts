// npm run bench [-- SUITE...] [--node OTHER_NODE] [--write]
import { existsSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { parseArgs } from 'node:util'
import type { Row } from './measure.js'
import { writeReport } from './report.js'
import { nodeRuntime, workerdRuntime } from './runtimes.js'
import { type Results, isMiss, renderTable } from './table.js'

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { node: { type: 'string' }, write: { type: 'boolean' } },
})

const ALL_SUITES = readdirSync(new URL('suites', import.meta.url)).map((file) => file.replace(/\.ts$/, ''))
const unknown = positionals.find((suite) => !ALL_SUITES.includes(suite))
if (unknown) {
  console.error(`There is no suite named ${unknown}. Choose from: ${ALL_SUITES.join(', ')}`)
  process.exit(2)
}

const chosen = positionals.length > 0 ? positionals : ALL_SUITES
const runtimes = [
  nodeRuntime(process.execPath),
  ...(values.node ? [nodeRuntime(values.node)] : []),
  workerdRuntime,
]

// Each suite's last rows are kept, so that the page can be written after timing only some of them again.
const SAVED = new URL('../node_modules/.cache/sealwire-bench/', import.meta.url)
const savedAt = (runtime: string, suite: string): URL => new URL(`${runtime} ${suite}.json`, SAVED)

function savedResults(suites: string[]): Results {
  const rowsOf = (name: string): Row[] =>
    suites.flatMap((suite) => JSON.parse(readFileSync(savedAt(name, suite), 'utf8')) as Row[])
  return new Map(runtimes.map(({ name }) => [name, rowsOf(name)]))
}

mkdirSync(SAVED, { recursive: true })
for (const suite of values.write ? ALL_SUITES : chosen) {
  for (const runtime of runtimes) {
    if (!chosen.includes(suite) && existsSync(savedAt(runtime.name, suite))) continue
    console.error(`Timing ${suite} on ${runtime.name}`)
    writeFileSync(savedAt(runtime.name, suite), JSON.stringify(await runtime.run(suite)))
  }
}

const results = savedResults(chosen)
const rows = results.get(runtimes[0]!.name)!
const targets = rows.filter(({ target }) => target !== undefined)
console.log(renderTable(results, rows))
console.log(
  `\n${targets.filter((row) => !isMiss(row)).length} of ${targets.length} targets hold on ${runtimes[0]!.name}`,
)
if (values.write) await writeReport(savedResults(ALL_SUITES))
