// Reads the public data sets from their packages. docs/benchmarks.md credits them.
import { readFileSync, readdirSync } from 'node:fs'
import type { DataSet } from './samples.js'

const ROOT = new URL('../../', import.meta.url)
const read = <T>(path: string): T => JSON.parse(readFileSync(new URL(path, ROOT), 'utf8')) as T
const readAll = (folder: string, ending: string): unknown[] =>
  readdirSync(new URL(folder, ROOT))
    .filter((file) => file.endsWith(ending))
    .sort()
    .map((file) => read(folder + file))

const READERS: Record<DataSet, () => unknown[]> = {
  'API events': () =>
    read<{ examples: unknown[] }[]>(
      'node_modules/@octokit/webhooks-examples/api.github.com/index.json',
    ).flatMap(({ examples }) => examples),
  'compatibility tables'() {
    const { css, html, http } = read<Record<string, unknown>>(
      'node_modules/@mdn/browser-compat-data/data.json',
    )
    return [css, html, http]
  },
  GeoJSON: () => readAll('node_modules/world-countries/data/', '.geo.json'),
  translations: () => readAll('node_modules/i18n-iso-countries/langs/', '.json'),
  lockfile: () => [read('package-lock.json')],
  'API descriptions': () =>
    ['3.1/json/readme', '3.0/json/star-trek'].map((name) =>
      read(`node_modules/@readme/oas-examples/${name}.json`),
    ),
  'compiler messages': () =>
    ['de', 'ja', 'ru'].map((language) =>
      read(`node_modules/typescript/lib/${language}/diagnosticMessages.generated.json`),
    ),
}

export const readDataSet = (set: DataSet): unknown[] => READERS[set]()
