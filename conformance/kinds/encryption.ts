import type { Kinds } from '../setup.js'

export const encryptionKinds: Kinds = {}
