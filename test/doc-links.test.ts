import { existsSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { PAGES } from './support/pages.js'
import { ROOT } from './support/programs.js'

const proseOf = (path: string) => readFileSync(path, 'utf8').replace(/```[^]*?```/g, '')

/** As GitHub makes them from headings. */
const anchorsOf = (path: string) =>
  [...proseOf(path).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  )

test.each([...PAGES, 'CHANGELOG.md', 'CONTRIBUTING.md', 'SECURITY.md'])(
  'the links of %s lead somewhere',
  (page) => {
    const path = join(ROOT, page)
    const broken = [...proseOf(path).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(
      ([, file, anchor]) => {
        const target = file ? join(dirname(path), file) : path
        return !existsSync(target) || (anchor !== '' && !anchorsOf(target).includes(anchor))
      },
    )
    expect(broken.map(([link]) => link)).toEqual([])
  },
)
