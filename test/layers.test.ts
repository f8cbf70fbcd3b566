// @slow
import { ESLint } from 'eslint'
import { expect, test } from 'vitest'
import { ROOT } from './support/programs.js'

const RULE = 'import-x/no-restricted-paths'
const eslint = new ESLint({
  cwd: ROOT,
  ruleFilter: ({ ruleId }) => ruleId === RULE,
  overrideConfig: { languageOptions: { parserOptions: { projectService: false } } },
})

test.each([
  ['transports/queue', '../../binding/index.js', true],
  ['transports/queue', '../../internal/options.js', true],
  ['transports/queue', '../../binding/parties.js', false],
  ['transports/queue', '../../messaging/pipeline.js', false],
  ['transports/queue', '../../crypto/keys.js', false],
  ['transports/webhook', '../http/index.js', false],
  ['mcp', '../messaging/link.js', false],
  ['protocols/vault', '../audit/index.js', false],
  ['messaging', '../binding/index.js', false],
  ['cli', '../platform/node/index.js', true],
  ['cli', '../platform/node/sqlite.js', false],
])('may src/%s import %s? %s', async (folder, path, isAllowed) => {
  const [result] = await eslint.lintText(`export * from '${path}'`, { filePath: `src/${folder}/example.ts` })
  expect(result!.messages.map(({ ruleId }) => ruleId)).toEqual(isAllowed ? [] : [RULE])
})
