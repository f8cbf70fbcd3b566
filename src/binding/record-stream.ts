// Ordered streams. Each record's `correlationId` is a label: the stream's id, the record's position, and the digest
// of its attachment. Results are plain values where nothing waits, since a promise for each record slows WebSockets.
import type { CryptoProvider } from '../crypto/provider.js'
import type { MessageBody } from '../envelope/create.js'
import type { Format } from '../envelope/encode.js'
import { NO_BYTES } from '../internal/bytes.js'
import { type Fault, mismatch } from '../internal/fault.js'
import { type MaybePromise, andThen, isPending } from '../internal/maybe-promise.js'
import { optionChecker } from '../internal/option-names.js'
import { invalidArgument, requireId } from '../internal/options.js'
import { SerialQueue, throwUncaught } from '../internal/serial-queue.js'
import { encodeUtf8 } from '../internal/utf8.js'
import type { Check } from '../messaging/checks.js'
import type { Receiver } from '../messaging/receiver.js'
import type { ReceiveResult } from '../messaging/result.js'
import type { Sender } from '../messaging/sender.js'
import { digestOf } from './digest.js'
import { pipelineOf, refuse, signerOf } from './parties.js'
import type { SignedRecord } from './records.js'

export type RecordBody = Pick<MessageBody, 'intent' | 'content'>

export interface RecordSignerOptions {
  /** Names one direction of one connection. Use a new one each time. */
  streamId: string
  recipient: string
}

export interface RecordVerifierOptions {
  streamId: string
  /** The only sender allowed. Without it, whoever signed the first record must sign the rest. */
  peer?: string | undefined
  /**
   * Leaves the replay store out, which makes records much cheaper. Set it only if no earlier stream can have had this
   * id: because this side chose part of it at random, or because it is the id of a message that was just accepted.
   */
  skipReplayStore?: boolean
}

/** Numbers records in the order of the calls. Send them in that order too. Await each result. */
export interface RecordSigner {
  /** The format is `'frame'` if that is the sender's, and otherwise `'binary'` unless you choose one. */
  sign(body: RecordBody, attachment?: Uint8Array, format?: Format): MaybePromise<SignedRecord>
  /** Puts several messages in one record, under one signature. */
  signBatch(bodies: readonly RecordBody[], attachment?: Uint8Array): MaybePromise<SignedRecord>
}

export interface RecordVerifier {
  /**
   * Gives a result for each message of the next record, or one refusal. After a refusal, every later record is
   * refused too. Calls may overlap, and they finish in order. Await each result.
   */
  verify(record: SignedRecord): MaybePromise<ReceiveResult[]>
}

const checkSignerOptions = /* @__PURE__ */ optionChecker<RecordSignerOptions>({
  streamId: ['id'],
  recipient: ['peer', 'to'],
})
const checkVerifierOptions = /* @__PURE__ */ optionChecker<RecordVerifierOptions>({
  streamId: ['id'],
  peer: ['from'],
  skipReplayStore: ['skipReplayCache'],
})

function labelOf(
  crypto: CryptoProvider,
  streamId: string,
  index: number,
  attachment: Uint8Array,
): MaybePromise<string> {
  const position = `${streamId}.${index}`
  return attachment.length === 0
    ? position
    : andThen(digestOf(crypto, attachment), (digest) => `${position}.${digest}`)
}

export function createRecordSigner(
  sender: Sender,
  capability: string,
  options: RecordSignerOptions,
): RecordSigner {
  checkSignerOptions(options)
  const { crypto, format: senderFormat } = signerOf(sender).parts
  const streamId = requireId('streamId', options?.streamId)
  const recipient = requireId('recipient', options.recipient)
  const defaultFormat = senderFormat === 'frame' ? 'frame' : 'binary'
  let count = 0

  function signNext(
    attachment: Uint8Array,
    sign: (label: string) => MaybePromise<string | Uint8Array>,
  ): MaybePromise<SignedRecord> {
    return andThen(andThen(labelOf(crypto, streamId, count++, attachment), sign), (seal) => ({
      seal: typeof seal === 'string' ? encodeUtf8(seal) : seal,
      attachment,
    }))
  }

  return {
    sign: ({ intent, content }, attachment = NO_BYTES, format = defaultFormat) =>
      signNext(attachment, (correlationId) =>
        signerOf(sender).sign({ intent, content, correlationId, recipient }, format, capability),
      ),
    signBatch: (bodies, attachment = NO_BYTES) =>
      signNext(attachment, (label) => {
        // One signature covers them all, so only the first needs the label.
        const messages = bodies.map(({ intent, content }, index) => ({
          intent,
          content,
          correlationId: index === 0 ? label : undefined,
        }))
        return signerOf(sender).signBatch(messages, { recipient }, capability)
      }),
  }
}

const misplaced = (): Fault =>
  mismatch('The message is out of order, altered, or from another connection or call')
const wrongPeer = (): Fault => mismatch('The message was signed by someone other than the peer')

export function createRecordVerifier(
  receiver: Receiver,
  capability: string,
  options: RecordVerifierOptions,
): RecordVerifier {
  checkVerifierOptions(options)
  const { crypto } = pipelineOf(receiver).parts
  const streamId = requireId('streamId', options?.streamId)
  const { skipReplayStore = false } = options
  if (typeof skipReplayStore !== 'boolean') throw invalidArgument('skipReplayStore must be true or false')
  let peer = options.peer === undefined ? undefined : requireId('peer', options.peer)
  const verdicts = new SerialQueue(throwUncaught)
  let count = 0
  let acceptedCount = 0

  function checkAt(index: number, attachment: Uint8Array): Check {
    let isLabelled = false
    return ({ header, body }) => {
      // The later messages of a signed batch are covered by the first one's label.
      if (isLabelled) return true
      isLabelled = true
      if (header.sender !== (peer ?? header.sender)) return wrongPeer()
      return andThen(
        labelOf(crypto, streamId, index, attachment),
        (label) => label === body.correlationId || misplaced(),
      )
    }
  }

  /** Runs in order, so it knows whether every earlier record was accepted, and who signed the first. */
  function conclude(index: number, results: ReceiveResult[]): ReceiveResult[] {
    const first = results[0]!
    if (!first.ok) return results
    const { sender } = first.envelope.header
    if (index !== acceptedCount) return [refuse(receiver, misplaced())]
    if (sender !== (peer ??= sender)) return [refuse(receiver, wrongPeer())]
    acceptedCount++
    return results
  }

  return {
    verify({ seal, attachment }) {
      const index = count++
      const results = pipelineOf(receiver).receiveBatch(seal, {
        capability,
        check: checkAt(index, attachment),
        isRecord: true,
        skipsClaim: skipReplayStore,
      })
      if (!isPending(results) && verdicts.length === 0) return conclude(index, results)
      // A failure is raised in its turn, and must not count as unhandled until then.
      if (isPending(results)) results.then(undefined, () => {})
      return verdicts.run(async () => conclude(index, await results))
    },
  }
}
