import { readdir } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { type Case, type CaseResult, VECTORS_VERSION, runCase } from '../../../conformance/run.js'
import type { Setup } from '../../../conformance/setup.js'
import { type Backend, backend, useBackend } from '../../index.js'
import { readJsonFile } from '../../internal/node-files.js'
import { invalidArgument, isRecord } from '../../internal/options.js'
import { type Command, EXIT, JSON_OPTION, defineCommand, runCommand } from '../command.js'
import { report } from '../terminal.js'
import { vaultConformance } from '../vault/conformance.js'
import { version } from '../version.js'

const SETUP_FILE = 'setup.json'
// This file runs from dist/, and the vectors stand beside that.
const INSTALLED_VECTORS = fileURLToPath(new URL('../../../../conformance/vectors', import.meta.url))

async function readVectors(path: string): Promise<object> {
  const json = await readJsonFile(path, { version: { field: 'sealwireVectors', supported: VECTORS_VERSION } })
  if (!isRecord(json) || typeof json.sealwireVectors !== 'number')
    throw invalidArgument(`${path} is not a file of Sealwire's vectors`)
  return json
}

async function readCases(folder: string): Promise<Case[]> {
  const names = (await readdir(folder)).filter((name) => name.endsWith('.json') && name !== SETUP_FILE)
  if (names.length === 0) throw invalidArgument(`${folder} has no cases`)
  const files = names.sort().map(async (name) => {
    const { cases } = (await readVectors(join(folder, name))) as { cases?: Case[] }
    if (Array.isArray(cases) && cases.length > 0 && cases.every(isRecord)) return cases
    throw invalidArgument(`${join(folder, name)} needs a list of cases`)
  })
  return (await Promise.all(files)).flat()
}

const vectorConformance = defineCommand({
  usage: '[options]',
  details: `Runs the vectors on this package, and exits with 0 only if all pass.
To check a vault server, see 'sealwire conformance vault --help'.`,
  example: 'sealwire conformance --backend pure',
  options: {
    backend: { value: 'NAME', choices: ['wasm', 'pure'], help: 'Force a backend' },
    vectors: { value: 'FOLDER', help: "Run these vectors in place of the package's own" },
    json: JSON_OPTION,
  },
  async run(options) {
    if (options.backend) useBackend(options.backend as Backend)
    const folder = options.vectors ?? INSTALLED_VECTORS
    const setup = (await readVectors(join(folder, SETUP_FILE))) as Setup
    const results: CaseResult[] = []
    for (const vector of await readCases(folder)) results.push(await runCase(vector, setup))
    const failed = results.filter(({ failure }) => failure !== undefined).length
    const passed = results.length - failed
    report(
      options.json,
      { version, backend: backend(), passed, failed, results },
      `Sealwire ${version} on the ${backend()} backend`,
      ...results.map(({ kind, name, failure }) =>
        failure === undefined ? `[PASS] ${kind}: ${name}` : `[FAIL] ${kind}: ${name}: ${failure}`,
      ),
      `${passed}/${results.length} passed${failed > 0 ? `, ${failed} failed` : ''}`,
    )
    return failed > 0 ? EXIT.failed : EXIT.good
  },
})

export default {
  execute(args, heading) {
    if (args[0] !== 'vault') return vectorConformance.execute(args, heading)
    const vault = { path: `${heading.path} vault`, summary: vaultConformance.summary! }
    return runCommand(vaultConformance, vault, args.slice(1))
  },
} satisfies Command
