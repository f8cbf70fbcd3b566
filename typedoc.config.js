// `npm run docs` writes the API reference to .api/, with a module for each entry in package.json.
import { Converter } from 'typedoc'
import manifest from './package.json' with { type: 'json' }

/** The types of `sealwire/wasm` are generated from this file. */
const WASM_SOURCE = 'src/kernel/wasm/init.ts'

const sourceOf = (built) =>
  built.startsWith('./pkg/') ? WASM_SOURCE : built.replace('./dist/', '').replace(/js$/, 'ts')

const entries = Object.entries(manifest.exports)
  .filter(([, target]) => typeof target === 'object')
  .map(([subpath, target]) => ({ name: subpath.replace('.', 'sealwire'), source: sourceOf(target.default) }))

/** TypeDoc would name each module after its folder. */
function nameModulesAsImported({ converter }) {
  converter.on(Converter.EVENT_RESOLVE_BEGIN, (context) => {
    for (const module of context.project.children) {
      const { fileName } = context.getSymbolFromReflection(module).valueDeclaration
      module.name = entries.find(({ source }) => fileName.endsWith(`/${source}`)).name
    }
  })
}

export default {
  entryPoints: entries.map(({ source }) => source),
  plugin: [nameModulesAsImported],
  out: '.api',
  readme: 'none',
  disableSources: true,
  excludeExternals: true,
  excludeProtected: true,
  // The build has checked the types already.
  skipErrorChecking: true,
  treatWarningsAsErrors: true,
  // Public signatures name helper types that are left out of the API on purpose.
  validation: { notExported: false },
}
