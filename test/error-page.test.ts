import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { ROOT } from './support/programs.js'

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8')

test('docs/errors.md has one row for each code, and no other', () => {
  const [types] = read('src/errors.ts').split('const BRAND')
  const codes = new Set(types.match(/(?<=')[a-z\d_]+(?=')/g))
  const firstCells = read('docs/errors.md')
    .match(/^\| `[^|]*/gm)!
    .join()
  expect(firstCells.match(/(?<=`)\w+(?=`)/g)!.sort()).toEqual([...codes].sort())
})
