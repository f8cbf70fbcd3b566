import { readdirSync } from 'node:fs'
import { resolve, sep } from 'node:path'
import ts from 'typescript'
import manifest from '../../package.json' with { type: 'json' }

/** The declaration files that no entry's types reach, relative to dist/. Each would take a block of the user's disk. */
export function privateTypes(): string[] {
  const entries = Object.values(manifest.exports).flatMap((target) =>
    typeof target === 'object' ? resolve(target.types) : [],
  )
  const program = ts.createProgram(entries, { module: ts.ModuleKind.NodeNext, noLib: true, types: [] })
  return readdirSync('dist', { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.d.ts') && !program.getSourceFile(resolve('dist', name)))
    .map((name) => name.replaceAll(sep, '/'))
}
