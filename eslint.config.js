import js from '@eslint/js'
import { createNodeResolver, importX } from 'eslint-plugin-import-x'
import { defineConfig, includeIgnoreFile } from 'eslint/config'
import { readdirSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import tseslint from 'typescript-eslint'
import manifest from './package.json' with { type: 'json' }

// docs/architecture.md explains these rules. A folder in src/ imports from its own row or the rows above.
const LAYERS = [
  ['errors.ts', 'internal'],
  ['kernel', 'crypto'],
  ['frame', 'canonical'],
  ['envelope', 'replay', 'keys'],
  ['messaging'],
  ['binding'],
  ['transports'],
  ['protocols', 'index.ts'],
  ['mcp', 'platform', 'metrics', 'testing'],
  ['gateway'],
  ['cli'],
]

const namesIn = (folder) => readdirSync(new URL(`src/${folder}`, import.meta.url))
const foldersIn = (parent) => namesIn(parent).map((name) => `${parent}/${name}`)

const unplaced = namesIn('').find((name) => !LAYERS.flat().includes(name))
if (unplaced)
  throw new Error(`Add src/${unplaced} to LAYERS in eslint.config.js, and to docs/architecture.md`)

const ENTRIES = Object.values(manifest.exports).flatMap(
  (target) => /^\.\/dist\/src\/(.*)\.js$/.exec(target.default)?.[1].concat('.ts') ?? [],
)
const BINDING = ['binding/index.ts', 'binding/built-in.ts']

/** Lets a folder import only from itself, the first row and `allowed`. */
const importsOnly = (folder, allowed, message) => ({
  target: `./src/${folder}`,
  from: './src',
  except: [folder, ...LAYERS[0], ...allowed].map((name) => `./${name}`),
  message,
})

const ZONES = [
  ...LAYERS.slice(0, -1).map((row, index) => ({
    target: row.map((name) => `./src/${name}`),
    from: LAYERS.slice(index + 1).flatMap((below) => below.map((name) => `./src/${name}`)),
    message: 'Import only from your own layer or those above it.',
  })),
  // Webhooks sign no envelopes, so they import keys themselves.
  ...[...foldersIn('transports'), 'mcp'].map((folder) =>
    importsOnly(
      folder,
      folder === 'transports/webhook' ? [...BINDING, 'crypto'] : BINDING,
      'A transport is built on binding/index.ts alone.',
    ),
  ),
  ...foldersIn('protocols').map((folder) => ({
    target: `./src/${folder}`,
    from: './src/protocols',
    except: [folder.replace('protocols', '.')],
    message: 'Move what two protocols share to a layer above.',
  })),
  ...['cli', 'testing'].map((folder) => importsOnly(folder, ENTRIES, 'Use a public entry.')),
]

const NODE_ONLY = ['src/{platform/node,gateway,cli}/**', 'src/**/node.ts', 'src/**/node-*.ts']

export default defineConfig(
  includeIgnoreFile(fileURLToPath(new URL('.gitignore', import.meta.url))),
  js.configs.recommended,
  tseslint.configs.strict,
  {
    rules: {
      'no-undef': 'off',
      // Indexing a typed array inside a checked loop needs it.
      '@typescript-eslint/no-non-null-assertion': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  {
    files: ['{src,assembly,conformance,bench,examples,scripts}/**/*.ts'],
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  {
    files: ['{src,conformance}/**/*.ts'],
    plugins: { 'import-x': importX },
    languageOptions: { parserOptions: { projectService: true } },
    settings: {
      'import-x/extensions': ['.ts'],
      'import-x/resolver-next': [createNodeResolver({ extensionAlias: { '.js': ['.ts', '.js'] } })],
    },
    rules: {
      'no-eval': 'error',
      'no-new-func': 'error',
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
      '@typescript-eslint/no-unsafe-return': 'error',
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
      'import-x/no-restricted-paths': ['error', { zones: ZONES }],
    },
  },
  {
    files: ['src/**/*.ts'],
    ignores: NODE_ONLY,
    rules: {
      'no-restricted-imports': ['error', { patterns: ['node:*'] }],
      'no-restricted-globals': ['error', 'Buffer', 'process', 'setImmediate'],
    },
  },
  {
    files: ['assembly/**/*.ts'],
    // AssemblyScript has 64-bit integer literals, and its enums are plain constants.
    rules: { 'no-loss-of-precision': 'off', '@typescript-eslint/prefer-literal-enum-member': 'off' },
  },
  { files: ['test/**'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
)
