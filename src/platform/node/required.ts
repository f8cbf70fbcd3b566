// `#required`: what is loaded with `require`. Each name is written out, so that a bundler can trace it.
import { createRequire } from 'node:module'

export const requireLibsql = (): unknown => createRequire(import.meta.url)('libsql')

export const requireManifest = (): unknown => createRequire(import.meta.url)('sealwire/package.json')
