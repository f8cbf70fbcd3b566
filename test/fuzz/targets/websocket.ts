import { Fault } from '../../../src/internal/fault.js'
import {
  readChallenge,
  readControl,
  writeChallenge,
  createChallengeNonce,
} from '../../../src/transports/websocket/protocol.js'
import type { Target } from '../campaign.js'
import { bytesOf } from './fixtures.js'

export const webSocketTargets = (): Target[] => [
  {
    name: 'websocket-control',
    weight: 2,
    samples: [writeChallenge(createChallengeNonce()), 'hello 1048576 4194304', 'credit 65536', 'end'].map(
      bytesOf,
    ),
    run(input) {
      const nonce = readChallenge(`${input}`)
      return nonce instanceof Fault ? readControl(`${input}`) : nonce
    },
    skipsCore: true,
  },
]
