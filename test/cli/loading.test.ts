import { pathToFileURL } from 'node:url'
import { expect, test } from 'vitest'
import { workspace } from './workspace.js'

const { cwd, sealwire, write } = workspace()

write(
  'hooks.mjs',
  `import { writeSync } from 'node:fs'
  export function resolve(specifier, context, next) {
    writeSync(2, 'loads ' + specifier + '\\n')
    return next(specifier, context)
  }`,
)
write('watch.mjs', "(await import('node:module')).register('./hooks.mjs', import.meta.url)")

async function loadedBy(line: string) {
  const env = { NODE_OPTIONS: `--import=${pathToFileURL(cwd)}/watch.mjs` }
  const { stderr } = await sealwire(line, '', env)
  return [...stderr.matchAll(/^loads (.*)/gm)].map(([, specifier]) => specifier)
}

test('--help loads only the main file', async () => {
  expect(await loadedBy('--help')).toEqual([expect.stringMatching(/main\.js$/)])
})

test.each([
  ['sign', /modelcontextprotocol|hono|ioredis|zod|cborg|\.\/gateway\//],
  ['verify', /modelcontextprotocol|hono|ioredis|zod|\.\/gateway\//],
  ['vault list', /modelcontextprotocol|hono|ioredis/],
  ['mcp', /modelcontextprotocol\/client|hono|ioredis/],
])('%s loads no code that it does not need', async (line, unneeded) => {
  const loaded = await loadedBy(line)
  expect(loaded.length).toBeGreaterThan(10)
  expect(loaded.filter((specifier) => unneeded.test(specifier))).toEqual([])
})
