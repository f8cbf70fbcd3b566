// `#required` for a tool that compiles this package to CommonJS, as Jest does. There is no `import.meta` there.
import { createRequire } from 'node:module'

export const requireLibsql = (): unknown => createRequire(__filename)('libsql')

export const requireManifest = (): unknown => createRequire(__filename)('sealwire/package.json')
