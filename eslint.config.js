import js from '@eslint/js'
import { createNodeResolver, importX } from 'eslint-plugin-import-x'
import { defineConfig, includeIgnoreFile } from 'eslint/config'
import { fileURLToPath } from 'node:url'
import tseslint from 'typescript-eslint'

// A folder in src/ imports from its own row or the rows above.
const LAYERS = [
  ['errors.ts', 'error-codes', 'bytes', 'support'],
  ['kernel', 'crypto'],
  ['frame', 'canonical'],
  ['envelope', 'replay', 'keys'],
  ['messaging'],
  ['transports', 'audit', 'advisory', 'fetchproxy', 'vault', 'index.ts'],
  ['mcp', 'platform'],
  ['cli'],
].map((row) => row.map((name) => `./src/${name}`))

const NODE_ONLY = ['src/platform/node/**', 'src/cli/**', 'src/**/node.ts', 'src/**/node-*.ts']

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
      'import-x/no-restricted-paths': [
        'error',
        {
          zones: LAYERS.slice(0, -1).map((row, index) => ({
            target: row,
            from: LAYERS.slice(index + 1).flat(),
          })),
        },
      ],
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
