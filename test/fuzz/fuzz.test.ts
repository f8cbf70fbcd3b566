import { describe, expect, test } from 'vitest'
import { SealwireError, backend } from '../../src/index.js'
import { type Target, examine, runCampaign } from './campaign.js'
import { signedTarget } from './targets/fixtures.js'
import { TARGETS } from './targets/index.js'
import { core } from './watched-core.js'

test.each(TARGETS)('$name takes its samples, and survives a short campaign', async (target) => {
  for (const sample of target.samples.slice(0, 6)) {
    const input = target.mend?.(Buffer.from(sample)) ?? sample
    expect(await examine(target, input, [0, 0x22])).toEqual({ accepted: true, problem: undefined })
  }
  const { finds } = await runCampaign(target, { cases: 200 + target.weight * 20 })
  expect(finds).toEqual([])
})

describe('the oracles fire', () => {
  const planted = (parts: Partial<Target>) =>
    ({ name: 'planted', weight: 1, samples: [Buffer.from('text')], ...parts }) as Target
  const onCore = (job: (input: Buffer) => unknown) => (input: Buffer) =>
    backend() === 'wasm' ? job(input) : undefined
  const throwing = (error: Error) => () => {
    throw error
  }

  function swallowTrap() {
    try {
      core.exports.updateCrc32c(0, 0x7fff_0000, 16)
    } catch {
      // As a decoder does with what it takes for bad input.
    }
  }

  test.each<[string, Partial<Target>]>([
    ['threw where a result is promised', { run: throwing(new SealwireError('malformed', 'Bad')) }],
    ['threw where a result is promised', { run: () => Promise.reject(new Error('Bad')) }],
    ['without a code', { run: throwing(new RangeError('Bad')), mayThrow: true }],
    ['core trapped', { run: onCore(swallowTrap) }],
    ['wrote past', { run: onCore((input) => void core.bytes[core.start + core.load(input) + 64]!++) }],
    [
      'stale memory',
      { run: onCore((input) => core.exports.updateCrc32c(0, core.start, core.load(input) + 1)) },
    ],
    ['backends disagree', { run: backend }],
    [
      'backends disagree',
      { run: () => throwing(new SealwireError('malformed', backend()))(), mayThrow: true },
    ],
  ])('on a planted fault: %s', async (problem, parts) => {
    const { finds } = await runCampaign(planted(parts), { cases: 1 })
    expect(finds[0]?.problem).toContain(problem)
  })

  test('on a verifier that skips one signed field, and the find repeats alone', async () => {
    const binary = TARGETS.find(({ name }) => name === 'binary')!
    const [sample] = binary.samples as [Buffer]
    const TTL_AT = 14
    async function run(input: Buffer) {
      const verified = Buffer.from(input)
      sample.copy(verified, TTL_AT, TTL_AT, TTL_AT + 4)
      return { ...((await binary.run(verified)) as object), ttl: input.subarray(TTL_AT, TTL_AT + 4) }
    }
    const careless = await signedTarget(planted({ samples: [sample], run }), ({ ttl }) => ttl)
    const [find] = (await runCampaign(careless, { cases: 5000 })).finds
    expect(find?.problem).toBe('A changed signed field verified')
    expect((await runCampaign(careless, { from: find!.index, cases: 1 })).finds).toEqual([find])
  })
})
