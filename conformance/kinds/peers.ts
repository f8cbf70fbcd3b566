import type { Kinds } from '../setup.js'

export const peerKinds: Kinds = {}
