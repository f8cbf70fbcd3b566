import { Fault } from '../../../src/internal/fault.js'
import { nodeCrypto } from '../../../src/platform/node/node-crypto.js'
import { readList } from '../../../src/transports/http/rfc9421/signature-input.js'
import { readDirectory } from '../../../src/transports/http/rfc9421/web-bot-auth/directory.js'
import { readAgent } from '../../../src/transports/http/rfc9421/web-bot-auth/signature-agent.js'
import type { Target } from '../campaign.js'
import { Random } from '../random.js'
import { bytesOf, jsonOf, publicKey } from './fixtures.js'

export function webBotAuthTargets(): Target[] {
  const random = new Random(9421)
  const number = (length: number) => random.bytes(length).fill(0xff, 0, 1).toString('base64url')
  const keys = [
    { ...publicKey.export({ format: 'jwk' }), kid: 'k1', use: 'sig', nbf: 1, exp: 2e9 },
    { kty: 'EC', crv: 'P-256', x: number(32), y: number(32) },
    { kty: 'RSA', n: number(256), e: 'AQAB' },
  ]
  const signature = { label: 'sig1', components: readList('("signature-agent")')! }
  return [
    {
      name: 'agent-directories',
      weight: 2,
      samples: [...keys.map((key) => jsonOf({ keys: [key] })), jsonOf({ keys })],
      run: (input) => readDirectory(input, nodeCrypto),
      skipsCore: true,
      judge: (found) =>
        found?.some(({ alg, thumbprint }: any) => alg === 'HS256' || thumbprint.length !== 43) &&
        'An unfit key was taken',
    },
    {
      name: 'signature-agents',
      weight: 3,
      samples: [
        '"https://agent.example"',
        'sig1="https://agent.example:8443/", b=(1 2)',
        'a="https://a.example", sig1="https://agent.example/keys.json?v=1";type=jwks_uri',
      ].map(bytesOf),
      run(input) {
        const agent = readAgent(input.toString('latin1'), signature)
        return agent instanceof Fault ? undefined : agent
      },
      skipsCore: true,
      judge: (agent) =>
        agent &&
        !(/^https:\/\/[^/@]+\/[^?]/.test(agent.url) && agent.url.startsWith(agent.id)) &&
        'The URL is not https, is a home page, or is not the agent’s',
    },
  ]
}
