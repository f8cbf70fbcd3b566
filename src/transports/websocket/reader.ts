// Verifies records as they arrive, many at a time, and passes on what they say in order.
import {
  type Envelope,
  type ReceiveResult,
  type Receiver,
  type RecordVerifier,
  type Rejection,
  type SignedRecord,
  readRecord,
  recordSize,
  refuse,
} from '../../binding/index.js'
import { viewBytes } from '../../internal/bytes.js'
import { Fault, malformed, tooLarge } from '../../internal/fault.js'
import { SerialQueue } from '../../internal/serial-queue.js'
import {
  type Allowance,
  BINARY,
  CONTROL,
  MAX_HELLO_BYTES,
  type Offer,
  type Standstill,
  TEXT,
  readControl,
  readOffer,
} from './protocol.js'
import type { Payload } from './writer.js'

export interface Delivery {
  payload: Payload
  envelope: Envelope
  /** The size of its record, if it is that record's last message. */
  freedBytes: number
}

export interface ReaderEvents {
  /** For each verified record, before what it says. */
  onRecord(): void
  onHello(peer: string, allowance: Allowance, offer: Offer): void
  onPing(): void
  onPong(handledCount: number): void
  onStandstill(standstill: Standstill): void
  onCredit(bytes: number): void
  onDelivery(delivery: Delivery): void
  onEnd(): void
  onRejection(rejection: Rejection): void
  onError(error: unknown): void
}

export interface ReaderParts {
  receiver: Receiver
  maxBytes: number
  verifier: RecordVerifier
  windowBytes: number
  /** An acceptor takes nothing after the hello until it has answered, so a stranger gets only one try. */
  isAcceptor: boolean
  events: ReaderEvents
}

/** Room for control records, which need no credit. */
const CONTROL_BYTES = 65_536
const LENGTH = /^\d{1,9}$/

/** The most that a peer which keeps to the window can have sent and not had handled. */
export const mostUnhandledBytes = ({ windowBytes, maxBytes }: Allowance): number =>
  windowBytes + maxBytes + CONTROL_BYTES

/** Gives `undefined` unless the lengths of the binary messages add up to the attachment's. */
function deliveriesOf(envelopes: Envelope[], record: SignedRecord, size: number): Delivery[] | undefined {
  const deliveries: Delivery[] = []
  let at = 0
  for (const envelope of envelopes) {
    const { intent, content } = envelope.body
    if (intent !== TEXT && !(intent === BINARY && LENGTH.test(content))) return undefined
    const payload = intent === TEXT ? content : record.attachment.subarray(at, (at += Number(content)))
    deliveries.push({ payload, envelope, freedBytes: 0 })
  }
  deliveries.at(-1)!.freedBytes = size
  return at === record.attachment.length ? deliveries : undefined
}

export class Reader {
  readonly #parts: ReaderParts
  readonly #steps: SerialQueue
  #expects: 'hello' | 'messages' | 'credit' = 'hello'
  /** Bytes that have arrived and are not yet handled. */
  #heldBytes = 0
  #isReading = true
  #hasHeartbeat = false

  constructor(parts: ReaderParts) {
    this.#parts = parts
    this.#steps = new SerialQueue(parts.events.onError)
  }

  read(data: unknown): void {
    if (!this.#isReading) return
    const bytes = viewBytes(data)
    if (!bytes?.length) return this.#refuseInTurn(malformed('The message is not a signed record'))
    for (let at = 0; at < bytes.length && this.#isReading;) {
      const record = readRecord(bytes, at)
      if (!record) return this.#refuseInTurn(malformed('The message is not a whole signed record'))
      const fault = this.#limitFault(record)
      if (fault) return this.#refuseInTurn(fault)
      // Taken now, since decrypting shortens the attachment.
      const size = recordSize(record)
      at += size
      this.#heldBytes += size
      this.#steps.addResult(this.#parts.verifier.verify(record), (results) =>
        this.#take(results, record, size),
      )
    }
  }

  free(bytes: number): void {
    this.#heldBytes -= bytes
  }

  /** Calls back once everything that has arrived is verified. */
  afterAll(callback: () => void): void {
    this.#steps.add(callback)
  }

  stop(): void {
    this.#isReading = false
    this.#steps.stop()
  }

  #limitFault(record: SignedRecord): Fault | undefined {
    const { maxBytes, isAcceptor } = this.#parts
    if (isAcceptor && this.#expects === 'hello') {
      if (this.#heldBytes > 0) return malformed('The peer did not wait for an answer to its hello')
      if (recordSize(record) > MAX_HELLO_BYTES) return tooLarge(MAX_HELLO_BYTES)
    }
    if (record.attachment.length > maxBytes) return tooLarge(maxBytes)
    if (this.#heldBytes + recordSize(record) <= mostUnhandledBytes(this.#parts)) return undefined
    return new Fault('too_large', 'The peer sent more than its window allows')
  }

  #refuseInTurn(fault: Fault): void {
    this.#isReading = false
    this.afterAll(() => this.#refuse(fault))
  }

  #refuse(fault: Fault): void {
    this.#parts.events.onRejection(refuse(this.#parts.receiver, fault))
  }

  #take(results: ReceiveResult[], record: SignedRecord, size: number): void {
    const { events } = this.#parts
    const envelopes: Envelope[] = []
    for (const result of results) {
      if (!result.ok) return events.onRejection(result)
      envelopes.push(result.envelope)
    }
    events.onRecord()
    if (envelopes.length === 1 && envelopes[0]!.body.intent === CONTROL) {
      this.free(size)
      return this.#obey(envelopes[0]!, record.attachment)
    }
    const deliveries = this.#expects === 'messages' && deliveriesOf(envelopes, record, size)
    if (!deliveries) return this.#refuse(malformed('The peer sent a record that is no message here'))
    for (const delivery of deliveries) events.onDelivery(delivery)
  }

  #obey({ header, body }: Envelope, attachment: Uint8Array): void {
    const { events } = this.#parts
    const control = readControl(body.content)
    if (control?.type === 'hello' && this.#expects === 'hello') {
      const offer = readOffer(attachment)
      this.#expects = 'messages'
      this.#hasHeartbeat = offer.heartbeatMs !== undefined
      events.onHello(header.sender, control, offer)
    } else if (control?.type === 'ping' && this.#hasHeartbeat) {
      events.onPing()
    } else if (control?.type === 'pong' && this.#hasHeartbeat) {
      events.onPong(control.handledCount)
    } else if ((control?.type === 'waiting' || control?.type === 'stuck') && this.#hasHeartbeat) {
      events.onStandstill(control.type)
    } else if (control?.type === 'credit' && this.#expects !== 'hello') {
      events.onCredit(control.bytes)
    } else if (control?.type === 'end' && this.#expects === 'messages') {
      this.#expects = 'credit'
      events.onEnd()
    } else {
      this.#refuse(malformed('The peer sent a control record that is unknown or out of turn'))
    }
  }
}
