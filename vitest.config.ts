import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { defineConfig } from 'vitest/config'

const manifest = JSON.parse(readFileSync(new URL('package.json', import.meta.url), 'utf8'))

// Tests import the package by name, as users do, and get the source behind each entry.
const alias = Object.entries<{ default?: string }>({ ...manifest.exports, ...manifest.imports }).flatMap(
  ([subpath, { default: built }]) =>
    built?.startsWith('./dist/')
      ? {
          find: new RegExp(`^${subpath.replace(/^\./, 'sealwire')}$`),
          replacement: fileURLToPath(
            new URL(built.replace('dist/', '').replace(/js$/, 'ts'), import.meta.url),
          ),
        }
      : [],
)

// These share one packed and installed copy, which is made only when one of them runs.
const ON_THE_PACKAGE = ['test/{package,runtimes}/**/*.test.ts']

// These share one built copy of an old release, in the same way.
const ON_THE_OLD_RELEASE = ['test/compat/**/*.test.ts']

/** The tests that need nothing made beforehand but the build. */
export const ON_THE_SOURCE = {
  include: ['test/**/*.test.ts'],
  exclude: [...ON_THE_PACKAGE, ...ON_THE_OLD_RELEASE],
}

export const COMMON = {
  resolve: { alias },
  test: { setupFiles: ['test/support/setup.ts'], testTimeout: 120_000, hookTimeout: 180_000 },
}

export default defineConfig({
  ...COMMON,
  test: {
    ...COMMON.test,
    projects: [
      { extends: true, test: { name: 'source', ...ON_THE_SOURCE } },
      {
        extends: true,
        test: { name: 'package', include: ON_THE_PACKAGE, globalSetup: 'test/package/pack.ts' },
      },
      {
        extends: true,
        test: { name: 'compat', include: ON_THE_OLD_RELEASE, globalSetup: 'test/compat/old-release.ts' },
      },
    ],
  },
})
