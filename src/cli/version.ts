import { createRequire } from 'node:module'

export const { version } = createRequire(import.meta.url)('sealwire/package.json') as { version: string }
