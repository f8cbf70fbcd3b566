import type { Receiver } from 'sealwire'
import { defineBinding, readRecord, unbound } from 'sealwire/binding'
import { decryptWith } from 'sealwire/encryption'
import { type Kinds, type Setup, fromHex, receiverOf, toHex } from '../setup.js'

interface EncryptedCase {
  privateKey: string
  /** The name of the binding that receives it. Without one, it is a plain message. */
  binding?: string
}

const worker = (setup: Setup, { privateKey }: EncryptedCase): Receiver =>
  receiverOf(setup, 'worker', { encryption: decryptWith([privateKey]) })

export const encryptionKinds: Kinds = {
  async encrypted(given: EncryptedCase & { text: string }, setup: Setup) {
    const binding = given.binding ? defineBinding({ name: given.binding }) : unbound
    const result = await binding.receive(worker(setup, given), given.text)
    return result.ok
      ? { body: result.envelope.body, encrypted: result.envelope.encrypted }
      : { error: result.code }
  },

  async 'encrypted-record'(given: EncryptedCase & { streamId: string; hex: string }, setup: Setup) {
    const { binding, streamId, hex } = given
    const verifier = defineBinding({ name: binding! }).recordVerifier(worker(setup, given), { streamId })
    const record = readRecord(fromHex(hex))!
    const [result] = await verifier.verify(record)
    return result!.ok ? { attachmentHex: toHex(record.attachment) } : { error: result!.code }
  },
}
