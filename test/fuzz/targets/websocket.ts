import { Fault } from '../../../src/internal/fault.js'
import {
  readChallenge,
  readControl,
  readOffer,
  writeChallenge,
  createChallengeNonce,
} from '../../../src/transports/websocket/protocol.js'
import type { Target } from '../campaign.js'
import { bytesOf } from './fixtures.js'

export const webSocketTargets = (): Target[] => [
  {
    name: 'websocket-control',
    weight: 2,
    samples: [
      writeChallenge(createChallengeNonce()),
      'hello 1048576 4194304',
      'credit 65536',
      'ping',
      'pong 12',
      'waiting',
      'stuck',
      'end',
    ].map(bytesOf),
    run(input) {
      const nonce = readChallenge(`${input}`)
      return nonce instanceof Fault ? readControl(`${input}`) : nonce
    },
    skipsCore: true,
  },
  {
    name: 'websocket-offer',
    weight: 1,
    samples: ['heartbeat=10000', 'later heartbeat=1 other=2'].map(bytesOf),
    run: (input) => readOffer(input).heartbeatMs,
    skipsCore: true,
  },
]
