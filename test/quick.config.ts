// `npm run test:quick`: the tests that start no other program. They are found by their imports, so there is no list to keep.
import { existsSync, readFileSync, readdirSync } from 'node:fs'
import { dirname, join, relative, sep } from 'node:path'
import { defineConfig } from 'vitest/config'
import { COMMON, ON_THE_SOURCE } from '../vitest.config.js'
import { ROOT } from './support/programs.js'

const TESTS = join(ROOT, 'test')

/** Servers, browsers, workerd and the command are all started through one of these. */
const STARTS_A_PROGRAM = /from '(node:child_process|miniflare|playwright-core)'/

/** The line by which a file that starts nothing, but takes long, stays out. */
const IS_SLOW = /^\/\/ @slow\b/m

/** Looks at the file, and at all that it imports from test/. */
function isQuick(file: string, seen = new Set<string>()): boolean {
  if (seen.has(file) || !file.startsWith(TESTS + sep) || !existsSync(file)) return true
  seen.add(file)
  const text = readFileSync(file, 'utf8')
  if (STARTS_A_PROGRAM.test(text) || IS_SLOW.test(text)) return false
  const imports = [...text.matchAll(/from '(\.[^']*)\.js'/g)]
  return imports.every(([, path]) => isQuick(join(dirname(file), `${path}.ts`), seen))
}

const include = readdirSync(TESTS, { recursive: true, encoding: 'utf8' })
  .map((name) => join(TESTS, name))
  .filter((file) => file.endsWith('.test.ts') && isQuick(file))
  .map((file) => relative(ROOT, file).replaceAll(sep, '/'))

export default defineConfig({
  ...COMMON,
  root: ROOT,
  // Vitest would leave one core free, which on two cores halves the speed.
  test: { ...COMMON.test, include, exclude: ON_THE_SOURCE.exclude, maxWorkers: '100%' },
})
