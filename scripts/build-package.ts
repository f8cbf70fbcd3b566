// Runs after the compiler, and makes dist/ fit for a light install. Users do not install development dependencies,
// so each one that dist/ imports is bundled into dist/vendor/. The source keeps importing them by their usual names.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { isNewerThan } from './is-newer-than.ts'

const VENDOR = 'dist/vendor'
const LICENSES = `${VENDOR}/LICENSES.txt`
const NOT_PACKED = 'dist/.npmignore'

const INPUTS = [
  // The compiler rewrites its record whenever it writes anything else.
  'dist/tsconfig.tsbuildinfo',
  'package.json',
  'node_modules/.package-lock.json',
  'scripts/build-package.ts',
  ...readdirSync('scripts/package').map((name) => `scripts/package/${name}`),
]

async function build(): Promise<void> {
  // Loaded here, so that a build with nothing to do does not wait for TypeScript and esbuild.
  const { redirectImports } = await import('./package/redirect-imports.ts')
  const { dropDocComments } = await import('./package/drop-doc-comments.ts')
  const { bundlePackages } = await import('./package/bundle-packages.ts')
  const { collectLicenses } = await import('./package/collect-licenses.ts')
  const { bundleTypes } = await import('./package/bundle-types.ts')

  dropDocComments()
  rmSync(VENDOR, { recursive: true, force: true })
  mkdirSync(VENDOR)
  const bundledFiles = await bundlePackages(redirectImports(VENDOR), VENDOR)
  writeFileSync(LICENSES, collectLicenses(bundledFiles))
  await bundleTypes('dist/types')
  // Left out and not removed, because the compiler would not write them again.
  writeFileSync(NOT_PACKED, '*.tsbuildinfo\n*.d.ts\n!/types/**\n')
}

if (!isNewerThan([LICENSES, NOT_PACKED], INPUTS)) await build()
