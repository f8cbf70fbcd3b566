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

export default defineConfig({
  resolve: { alias },
  test: {
    include: ['test/**/*.test.ts'],
    setupFiles: ['test/support/setup.ts'],
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
})
