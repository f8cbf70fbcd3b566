import { createMemoryReplayStore } from 'sealwire'
import { createMemoryRevocationStore } from 'sealwire/keys'
import { describe } from 'vitest'
import { replayContract, revocationContract } from '../platform/contract.js'

describe('memory replay store', () => {
  const store = createMemoryReplayStore()
  replayContract(() => store)
})

describe('memory revocation store', () => {
  const store = createMemoryRevocationStore()
  revocationContract(() => store)
})
