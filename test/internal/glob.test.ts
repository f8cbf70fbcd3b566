import fc from 'fast-check'
import { expect, test } from 'vitest'
import { includesGlob, matchesGlob, toGlob } from '../../src/internal/http/glob.js'

const SEEDED = { seed: 16, numRuns: 5000 }
const textOf = (maxLength: number, ...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength }).map((list) => list.join(''))
const globs = textOf(6, 'a', '😀', '/', '*', '**', '?')
const SOURCES: Record<string, string> = { '**': '.*', '*': '[^/]*', '?': '[^/]' }
const toRegExp = (glob: string) => new RegExp(`^${glob.replace(/\*\*?|\?/g, (mark) => SOURCES[mark])}$`, 'u')

test('a glob matches what the same regular expression does', () => {
  const agrees = (glob: string, path: string) => matchesGlob(toGlob(glob), path) === toRegExp(glob).test(path)
  fc.assert(fc.property(globs, textOf(7, 'a', '😀', '/'), agrees), SEEDED)
})

test('a glob that includes another matches every path that the other does', () => {
  const longer = (paths: string[]) => ['', ...paths.flatMap((path) => [...'a😀/'].map((unit) => path + unit))]
  const paths = Array.from({ length: 6 }).reduce<string[]>(longer, [''])
  let included = 0
  function isSound(wide: string, narrow: string) {
    if (!includesGlob(toGlob(wide), toGlob(narrow))) return true
    included++
    const [outer, inner] = [toRegExp(wide), toRegExp(narrow)]
    return paths.every((path) => outer.test(path) || !inner.test(path))
  }
  fc.assert(fc.property(globs, globs, isSound), { ...SEEDED, numRuns: 20_000 })
  expect(included).toBeGreaterThan(1000)
})

test('a glob includes itself', () => {
  fc.assert(
    fc.property(globs, (glob) => includesGlob(toGlob(glob), toGlob(glob))),
    SEEDED,
  )
})

test.each<[string, string, boolean]>([
  ['/a/**', '/a/*/b/**', true],
  ['/a/*', '/a/v?-*', true],
  ['/a/**', '/a', false],
  ['/a/*', '/a/**', false],
  ['/a/*', '/a/b**', false],
  ['/a/?', '/a/*', false],
  ['/a/**/z', '/a/b/y', false],
])('%s includes %s: %s', (wide, narrow, expected) => {
  expect(includesGlob(toGlob(wide), toGlob(narrow))).toBe(expected)
})

test('a glob that would make a backtracking matcher hang is answered', () => {
  expect(matchesGlob(toGlob(`/${'**a*a'.repeat(32)}b`), `/${'a'.repeat(2000)}`)).toBe(false)
})
