import { signHeaders, verifyRequest } from '../../../src/transports/http/index.js'
import { rfc9421 } from '../../../src/transports/http/rfc9421/index.js'
import type { Target } from '../campaign.js'
import { HMAC_KEY, TEXTS, joinLines, receiverWith, senderWith, signedTarget, splitLines } from './fixtures.js'

const URL = 'https://worker.invalid/orders?page=2&q=a%20b'
const NAMES = ['signature-input', 'signature', 'content-digest', 'priority']
const COMPONENTS = [[], ['priority;key="u"', '@query-param;name="q"'], ['priority;sf', 'priority;bs']]

export async function rfc9421Targets(): Promise<Target[]> {
  const receiver = receiverWith({ keys: [{ sender: 'planner', ...HMAC_KEY }] })
  const [sender, schemes] = [senderWith(), [rfc9421()]]
  async function sampleOf(components: string[], index: number) {
    const request = { method: 'POST', url: URL, headers: { priority: 'u=3, i' }, body: TEXTS[index + 1]! }
    const headers: any = {
      ...request.headers,
      ...(await signHeaders(sender, request, { scheme: rfc9421({ components }) })),
    }
    return joinLines(...NAMES.map((name) => headers[name]), request.body)
  }
  async function run(input: Buffer) {
    const [body, ...values] = splitLines(input, NAMES.length)
    const headers = Object.fromEntries(NAMES.map((name, index) => [name, values[index]]))
    const result = await verifyRequest(receiver, { method: 'POST', url: URL, headers, body }, { schemes })
    // A refusal's advice has a random nonce, and runs are compared.
    return { ...result, advice: undefined }
  }
  const samples = await Promise.all(COMPONENTS.map(sampleOf))
  return [
    await signedTarget({ name: 'rfc9421-request', weight: 2, samples, run }, (result) => [
      result.envelope.header,
      result.signature.covered,
      result.body,
    ]),
  ]
}
