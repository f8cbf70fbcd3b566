import { build } from 'esbuild'
import { Miniflare } from 'miniflare'
import { readFileSync } from 'node:fs'
import { resolve } from 'node:path'

/**
 * Bundles a Worker with Wrangler's export conditions and starts it in real workerd, without `nodejs_compat`.
 * `options` go to Miniflare. Call `dispose()` on the result.
 */
export async function startWorker(entry: string, options: object = {}): Promise<Miniflare> {
  let wasmPath: string | undefined
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    write: false,
    format: 'esm',
    conditions: ['workerd', 'worker', 'browser'],
    external: ['cloudflare:*'],
    plugins: [
      {
        name: 'compiled-wasm',
        setup: (bundler) =>
          bundler.onResolve({ filter: /\.wasm$/ }, ({ path, resolveDir }) => {
            wasmPath = resolve(resolveDir, path)
            return { path: './core.wasm', external: true }
          }),
      },
    ],
  })
  const wasm = wasmPath
    ? [{ type: 'CompiledWasm' as const, path: '/core.wasm', contents: readFileSync(wasmPath) }]
    : []
  const worker = new Miniflare({
    cf: false,
    host: '127.0.0.1',
    compatibilityDate: '2026-04-01',
    modulesRoot: '/',
    modules: [{ type: 'ESModule', path: '/worker.js', contents: outputFiles[0]!.text }, ...wasm],
    ...options,
  })
  await worker.ready
  return worker
}
