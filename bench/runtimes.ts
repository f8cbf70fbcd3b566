import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { startWorker } from '../test/support/workerd.js'
import { readDataSet } from './data/read.js'
import { DATA_SETS } from './data/samples.js'
import type { Row } from './measure.js'

export interface Runtime {
  name: string
  run(suite: string): Promise<Row[]>
}

const beside = (name: string): string => fileURLToPath(new URL(name, import.meta.url))

/** A process for each suite, so that none inherits another's heap or type feedback. */
export function nodeRuntime(executable: string): Runtime {
  const output = (...args: string[]): string =>
    execFileSync(executable, args, { encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'] }).trim()
  return {
    name: `Node ${output('--version').slice(1)}`,
    run: async (suite) =>
      output('--expose-gc', '--import', 'tsx', beside('run-suite.ts'), suite)
        .split('\n')
        .filter((line) => line.startsWith('{'))
        .map((line) => JSON.parse(line) as Row),
  }
}

export const workerdRuntime: Runtime = {
  name: 'workerd',
  async run(suite) {
    if (suite !== 'webcrypto' && suite !== 'canonical') return []
    const worker = await startWorker(beside('worker.ts'))
    try {
      const body = JSON.stringify(Object.fromEntries(DATA_SETS.map((set) => [set, readDataSet(set)])))
      await worker.dispatchFetch('http://localhost/', { method: 'PUT', body })
      for (const rows: Row[] = []; ;) {
        const response = await worker.dispatchFetch(`http://localhost/${suite}/${rows.length}`)
        if (!response.ok) throw new Error(await response.text())
        const row = (await response.json()) as Row | null
        if (!row) return rows
        rows.push(row)
      }
    } finally {
      await worker.dispose()
    }
  },
}
