// A sender that is trusted may still write anything, so the inputs go in behind the signature.
import { buildHeader } from '../../../src/kernel/envelope-model.js'
import { PLAIN } from '../../../src/messaging/checks.js'
import { Fault } from '../../../src/internal/fault.js'
import { nodeCrypto } from '../../../src/platform/node/node-crypto.js'
import { readPlaintext, writePlaintext } from '../../../src/protocols/encryption/format.js'
import { decryptWith } from '../../../src/protocols/encryption/index.js'
import vectors from '../../../conformance/vectors/encryption.json' with { type: 'json' }
import type { Target } from '../campaign.js'
import { TEXTS, bytesOf, signedTarget } from './fixtures.js'

const HEADER = buildHeader('7h3/0.1', 'm1', 0, 1, 'planner', 'worker', 'n1')
const PLACE = { sender: 'planner', recipient: 'worker', position: 's1.0' }

export async function encryptionTargets(): Promise<Target[]> {
  const accepted: any[] = vectors.cases.filter(({ expect }) => !expect.error).map(({ given }) => given)
  const decryption = decryptWith([accepted[0].privateKey])
  const bodies = accepted.filter(({ binding }) => !binding).map(({ text }) => JSON.parse(text).body)

  async function openContent(input: Buffer) {
    const message = { header: HEADER, body: { ...bodies[0], content: input.toString() } }
    return (await decryption.decrypt([message], PLAIN, nodeCrypto))
      ? undefined
      : { ok: true, body: message.body }
  }
  async function openAttachment(input: Buffer) {
    const opened = await decryption.decryptBytes(input, PLACE, nodeCrypto)
    return opened instanceof Fault ? undefined : { ok: true, body: opened }
  }
  const record = Buffer.from(accepted.at(-1).hex, 'hex')
  const contents = {
    name: 'encrypted-content',
    samples: bodies.map(({ content }) => Buffer.from(content, 'base64url')),
    mend: (json: Buffer) => bytesOf(json.toString('base64url')),
    run: openContent,
  }
  const attachments = {
    name: 'encrypted-attachment',
    samples: [record.subarray(8 + record.readUInt32LE())],
    run: openAttachment,
  }
  return [
    ...(await Promise.all(
      [contents, attachments].map((target) =>
        signedTarget({ ...target, weight: 1, skipsCore: true }, ({ body }) => body),
      ),
    )),
    {
      name: 'encrypted-plaintext',
      weight: 1,
      skipsCore: true,
      samples: TEXTS.map((content) =>
        bytesOf(
          writePlaintext({ header: HEADER, body: { intent: 'TASK', content, correlationId: content } }),
        ),
      ),
      run(input) {
        const opened = readPlaintext(input, HEADER)
        return opened instanceof Fault ? undefined : opened
      },
      judge: (opened) => opened && !opened.body.content.isWellFormed() && 'Ill-formed text was handed on',
    },
  ]
}
