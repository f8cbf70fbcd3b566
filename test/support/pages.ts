import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT } from './programs.js'

/** The README and every page of the manual, as paths from the root. */
export const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' }).map((name) => `docs/${name}`),
].filter((page) => page.endsWith('.md'))
