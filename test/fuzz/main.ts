// npm run fuzz -- [--cases 200000] [--seed 1] [--target name]... [--from 0]
import { parseArgs } from 'node:util'
import { runCampaign } from './campaign.js'
import { TARGETS } from './targets/index.js'

const { values } = parseArgs({
  options: {
    cases: { type: 'string', default: '200000' },
    seed: { type: 'string', default: '1' },
    from: { type: 'string', default: '0' },
    target: { type: 'string', multiple: true },
  },
})

function refuse(message: string): never {
  console.error(message)
  process.exit(2)
}

const [cases, seed, from] = (['cases', 'seed', 'from'] as const).map((name) =>
  /^\d{1,9}$/.test(values[name]) ? Number(values[name]) : refuse(`--${name} takes up to nine digits`),
) as [number, number, number]

const targets =
  values.target?.map(
    (wanted) =>
      TARGETS.find(({ name }) => name === wanted) ??
      refuse(`There is no target ${wanted}. Choose from: ${TARGETS.map(({ name }) => name).join(', ')}`),
  ) ?? TARGETS
const totalWeight = targets.reduce((sum, { weight }) => sum + weight, 0)

// Most cases end in an error, and its stack costs more than the parsing.
if (cases > 1) Error.stackTraceLimit = 0

const row = (name: string, ...counts: (string | number)[]) =>
  console.log(name.padEnd(20) + counts.map((count) => count.toLocaleString('en').padStart(12)).join(''))

row('target', 'cases', 'accepted', 'finds')
const total = { cases: 0, accepted: 0, finds: 0 }
for (const target of targets) {
  const share = Math.ceil((cases * target.weight) / totalWeight)
  const tally = await runCampaign(target, { seed, from, cases: share })
  row(target.name, tally.cases, tally.accepted, tally.finds.length)
  for (const { index, input, problem } of tally.finds) {
    console.log(`  ${problem}\n  Input, in base64: ${input.toString('base64')}`)
    console.log(`  Repeat: npm run fuzz -- --target ${target.name} --seed ${seed} --from ${index} --cases 1`)
  }
  total.cases += tally.cases
  total.accepted += tally.accepted
  total.finds += tally.finds.length
}
row('total', total.cases, total.accepted, total.finds)
process.exitCode = total.finds > 0 ? 1 : 0
