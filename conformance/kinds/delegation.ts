import type { Kinds } from '../setup.js'

export const delegationKinds: Kinds = {}
