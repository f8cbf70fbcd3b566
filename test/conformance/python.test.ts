import { spawnSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { ROOT, findProgram } from '../support/programs.js'
import { cases, vectorsFolder, wrongCases } from './support.js'

const python = findProgram('python3')

// The second column of the page's table of files.
const confirmedKinds = readFileSync(join(ROOT, 'docs/conformance.md'), 'utf8')
  .split('\n')
  .filter((line) => /^\| `[\w-]+\.json`/.test(line))
  .map((line) => line.split('|')[2])
  .join()
const isConfirmed = ({ kind }) => confirmedKinds.includes(`\`${kind}\``)

/** `-I -S` leave Python with nothing but its standard library. */
function check(...args: string[]) {
  const script = join(ROOT, 'conformance/check.py')
  const { status, stdout, stderr } = spawnSync(python!, ['-I', '-S', script, ...args], { encoding: 'utf8' })
  return { status, stderr, verdicts: stdout.match(/^\[\w+\] .*/gm) }
}

describe.skipIf(!python)('the Python checker', () => {
  test('confirms exactly the kinds that the docs say', () => {
    const verdicts = cases.map(
      (vector) => `[${isConfirmed(vector) ? 'PASS' : 'SKIP'}] ${vector.kind}: ${vector.name}`,
    )
    expect(check()).toEqual({ status: 0, stderr: '', verdicts })
  })

  test('fails each of them when its expectation is wrong', () => {
    const wrong = wrongCases.filter(isConfirmed)
    const verdicts = wrong.map(({ kind, name }) => `[FAIL] ${kind}: ${name}`)
    expect(check(vectorsFolder(wrong))).toEqual({ status: 1, stderr: '', verdicts })
  })

  test('fails if it could check nothing, or the vectors are newer', () => {
    expect(check(vectorsFolder([])).status).toBe(1)
    expect(check(vectorsFolder(cases, 2))).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/version/),
    })
  })
})
