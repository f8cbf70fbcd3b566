import { replayStoreChecks } from 'sealwire/testing'
import { expect, test } from 'vitest'
import { losingStore } from './losing-store.js'

const isAboutLoss = ({ name }: { name: string }) => name.startsWith('after a loss')

test('a store that knows what it has lost passes every check, twice over', { timeout: 60_000 }, async () => {
  const { open, lose } = losingStore()
  const checks = replayStoreChecks(open, { lose: async () => lose() })
  expect(checks.filter(isAboutLoss)).toHaveLength(3)
  for (const { run } of [...checks, ...checks]) await run()
})

test('without lose, nothing is checked about losses', () => {
  expect(replayStoreChecks(losingStore().open).filter(isAboutLoss)).toEqual([])
})

test.each([
  ['does not notice', 0, /After the loss, a claim of an accepted message gave "claimed"/],
  ['calls a doubt a replay', 0, /nobody accepted gave "replayed", not "uncertain"/],
  ['records what it refuses', 0, /nobody accepted gave "replayed", not "uncertain"/],
  ['forgets the loss once it has recovered', 0, /After recovery, .* gave "claimed"/],
  ['never comes back', 0, /gave "unavailable"/],
  ['refuses leases too', 1, /with a lease gave "uncertain", not "claimed_uncertain"/],
  ['hides its doubt from a lease', 1, /with a lease gave "claimed", not "claimed_uncertain"/],
  ['does not hold an uncertain lease', 1, /during the first gave "claimed_uncertain"/],
  ['drops an uncertain commit', 1, /after a commit gave "claimed_uncertain"/],
  ['overlooks dates ahead', 2, /accepted message dated ahead gave "claimed"/],
  ['never trusts a date again', 2, /freshly dated message gave "uncertain"/],
  ['lets one fast clock block everyone', 2, /freshly dated message gave "uncertain"/],
])('a store that %s fails check %i of a loss', async (flaw, index, failure) => {
  const { open, lose } = losingStore(flaw)
  const checks = replayStoreChecks(open, { lose, recoveryTimeoutMs: 200 }).filter(isAboutLoss)
  await expect(checks[index]!.run()).rejects.toThrow(failure)
})
