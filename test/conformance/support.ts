import { readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { testFolder } from '../support/folder.js'
import { ROOT } from '../support/programs.js'

const FOLDER = join(ROOT, 'conformance/vectors')
const read = (name: string) => JSON.parse(readFileSync(join(FOLDER, name), 'utf8'))

export const setup = read('setup.json')
export const cases: any[] = readdirSync(FOLDER).flatMap((name) => read(name).cases ?? [])

/** A folder of vectors that lasts for one test. */
export function vectorsFolder(chosen: unknown[], sealwireVectors = 1): string {
  const path = testFolder()
  writeFileSync(join(path, 'setup.json'), JSON.stringify(setup))
  writeFileSync(join(path, 'cases.json'), JSON.stringify({ sealwireVectors, cases: chosen }))
  return path
}

/** Copies of a value, each with one leaf changed. */
function alterations(value: any): any[] {
  if (typeof value === 'string') return [`${value}0`]
  if (typeof value !== 'object' || value === null) return [value === 0 ? 1 : 0]
  if (Array.isArray(value) && value.length === 0) return [[0]]
  return Object.keys(value).flatMap((key) =>
    alterations(value[key]).map((leaf) => Object.assign(structuredClone(value), { [key]: leaf })),
  )
}

/** Every case, with the first and with the last value of its expectation made wrong. */
export const wrongCases = cases.flatMap((vector) => {
  const wrong = alterations(vector.expect)
  return [...new Set([wrong[0], wrong.at(-1)])].map((expect) => ({ ...vector, expect }))
})
