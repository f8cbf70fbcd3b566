import { type Metafile, type Plugin, build } from 'esbuild'
import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { isBuiltin } from 'node:module'
import { posix } from 'node:path'
import manifest from '../../package.json' with { type: 'json' }
import type { ImportedNames } from './redirect-imports.ts'

/** Makes each entry a module that re-exports only the imported names, so that the rest is dropped. */
const entries = (imported: ImportedNames): Plugin => ({
  name: 'entries',
  setup({ onResolve, onLoad }) {
    // With `.mjs`, esbuild gives a CommonJS package the default export that Node would.
    onResolve({ filter: /./ }, ({ kind, path }) =>
      kind === 'entry-point' ? { namespace: 'entry', path: `${path}.mjs`, pluginData: path } : undefined,
    )
    onLoad({ namespace: 'entry', filter: /./ }, ({ pluginData: module }) => ({
      contents: `export { ${[...imported.get(module)!].sort().join(', ')} } from '${module}'`,
      resolveDir: '.',
    }))
  },
})

/**
 * CommonJS packages `require` Node's modules, and an ES module has no `require`. The usual `createRequire`
 * banner would put a `node:` import in every file, and Workers and browsers load some of them.
 */
const requiredBuiltins: Plugin = {
  name: 'required-builtins',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^[a-z]/ }, ({ kind, path }) =>
      kind === 'require-call' && (path.startsWith('node:') || isBuiltin(path))
        ? { namespace: 'builtin', path }
        : undefined,
    )
    onLoad({ namespace: 'builtin', filter: /./ }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule('${path}')`,
    }))
  },
}

/** The outputs that the entries can load. esbuild also writes one for an `import()` in code that it dropped. */
function reachable({ outputs }: Metafile): Set<string> {
  const found = new Set(
    Object.keys(outputs).filter((file) => outputs[file]!.entryPoint?.startsWith('entry:')),
  )
  for (const file of found)
    for (const { path, external } of outputs[file]!.imports) if (!external) found.add(path)
  return found
}

/** esbuild makes every entry load the chunk with its own helpers. A user's bundler would warn of that bare import. */
function dropIdleImports({ outputs }: Metafile, file: string): void {
  const isIdle = (chunk: string): boolean =>
    Object.keys(outputs[posix.join(posix.dirname(file), chunk)]!.inputs).length === 0
  const code = readFileSync(file, 'utf8')
  writeFileSync(
    file,
    code.replace(/import"([./]+\/(?:chunks\/)?\w+\.js)";/g, (line, chunk: string) =>
      isIdle(chunk) ? '' : line,
    ),
  )
}

/** Writes `<vendor>/<module>.js` for each module, and chunks for what they share. Gives the files that went in. */
export async function bundlePackages(imported: ImportedNames, vendor: string): Promise<string[]> {
  const { metafile } = await build({
    entryPoints: [...imported.keys()].sort().map((module) => ({ in: module, out: module })),
    outdir: vendor,
    chunkNames: 'chunks/[hash]',
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'es2023',
    external: Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies }),
    plugins: [entries(imported), requiredBuiltins],
    // Names stay and lines are short, so that a stack trace can be read.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 120,
    // The output is then the same when node_modules is a link.
    preserveSymlinks: true,
    metafile: true,
    logLevel: 'warning',
  })
  const kept = reachable(metafile)
  for (const file of Object.keys(metafile.outputs))
    if (kept.has(file)) dropIdleImports(metafile, file)
    else rmSync(file)
  return [...kept]
    .flatMap((file) => Object.entries(metafile.outputs[file]!.inputs))
    .filter(([path, { bytesInOutput }]) => bytesInOutput > 0 && path.startsWith('node_modules/'))
    .map(([path]) => path)
}
