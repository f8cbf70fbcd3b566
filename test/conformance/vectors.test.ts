import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { KINDS, runCase } from '../../conformance/run.js'
import { describeOnBackends } from '../support/matrix.js'
import { ROOT } from '../support/programs.js'
import { cases, setup, wrongCases } from './support.js'

describeOnBackends('the vectors', () => {
  test.each(cases)('$kind: $name', async (vector) => {
    expect((await runCase(vector, setup)).failure).toBeUndefined()
  })
})

test('every case fails when its expectation is wrong', async () => {
  for (const vector of wrongCases)
    expect((await runCase(vector, setup)).failure, vector.name).toMatch(/^the result has .+ in place of /s)
})

test('an unknown kind and a damaged input fail, even where a refusal is expected', async () => {
  const refusal = { name: '', given: { hex: 'not hex' }, expect: { error: 'too_short' } }
  expect((await runCase({ ...refusal, kind: 'constructor' }, setup)).failure).toMatch(/unknown/)
  expect((await runCase({ ...refusal, kind: 'read-frame' }, setup)).failure).toMatch(/hex/)
})

test('every kind has cases with distinct names, and is in the docs', () => {
  const page = readFileSync(join(ROOT, 'docs/conformance.md'), 'utf8')
  expect(new Set(cases.map(({ kind }) => kind))).toEqual(new Set(Object.keys(KINDS)))
  expect(new Set(cases.map(({ kind, name }) => `${kind}: ${name}`)).size).toBe(cases.length)
  expect(Object.keys(KINDS).filter((kind) => !page.includes(`\`${kind}\``))).toEqual([])
})
