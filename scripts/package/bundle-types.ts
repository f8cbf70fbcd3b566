import { rmSync } from 'node:fs'
import { basename } from 'node:path'
import { rollup } from 'rollup'
import { dts } from 'rollup-plugin-dts'
import manifest from '../../package.json' with { type: 'json' }

/** What pkg/sealwire.d.ts exports. */
const WASM_ENTRY = 'dist/src/kernel/wasm/init.d.ts'

/** Joins the declarations that the entries need into a few files, since each takes a block of the user's disk. */
export async function bundleTypes(folder: string): Promise<void> {
  const entries = Object.values(manifest.exports).flatMap((target) =>
    typeof target === 'object' && target.types.startsWith(`./${folder}/`)
      ? [[basename(target.types, '.d.ts'), target.default.replace(/js$/, 'd.ts')] as const]
      : [],
  )
  // It would warn of each private type that a public one names.
  const options = { external: /^[^./]/, plugins: [dts()], logLevel: 'silent' as const }
  const bundle = await rollup({ input: { ...Object.fromEntries(entries), wasm: WASM_ENTRY }, ...options })
  rmSync(folder, { recursive: true, force: true })
  await bundle.write({ dir: folder, chunkFileNames: 'chunks/[hash].d.ts', minifyInternalExports: false })
}
