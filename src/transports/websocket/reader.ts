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
import { type Allowance, BINARY, CONTROL, TEXT, readControl } from './protocol.js'
import type { Payload } from './writer.js'

export interface Delivery {
  payload: Payload
  envelope: Envelope
  /** The size of its record, if it is that record's last message. */
  freedBytes: number
}

export interface ReaderEvents {
  onHello(peer: string, allowance: Allowance): void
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

/** Gives `undefined` unless the lengths of the binary messages add up to the attachment's. */
function deliveriesOf(envelopes: Envelope[], record: SignedRecord): Delivery[] | undefined {
  const deliveries: Delivery[] = []
  let at = 0
  for (const envelope of envelopes) {
    const { intent, content } = envelope.body
    if (intent !== TEXT && !(intent === BINARY && LENGTH.test(content))) return undefined
    const payload = intent === TEXT ? content : record.attachment.subarray(at, (at += Number(content)))
    deliveries.push({ payload, envelope, freedBytes: 0 })
  }
  deliveries.at(-1)!.freedBytes = recordSize(record)
  return at === record.attachment.length ? deliveries : undefined
}

export class Reader {
  readonly #parts: ReaderParts
  readonly #steps: SerialQueue
  #expects: 'hello' | 'messages' | 'credit' = 'hello'
  /** Bytes that have arrived and are not yet handled. */
  #heldBytes = 0
  #isReading = true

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
      at += recordSize(record)
      this.#heldBytes += recordSize(record)
      this.#steps.addResult(this.#parts.verifier.verify(record), (results) => this.#take(results, record))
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
    const { maxBytes, windowBytes, isAcceptor } = this.#parts
    if (isAcceptor && this.#expects === 'hello' && this.#heldBytes > 0)
      return malformed('The peer did not wait for an answer to its hello')
    if (record.attachment.length > maxBytes) return tooLarge(maxBytes)
    if (this.#heldBytes + recordSize(record) <= windowBytes + maxBytes + CONTROL_BYTES) return undefined
    return new Fault('too_large', 'The peer sent more than its window allows')
  }

  #refuseInTurn(fault: Fault): void {
    this.#isReading = false
    this.afterAll(() => this.#refuse(fault))
  }

  #refuse(fault: Fault): void {
    this.#parts.events.onRejection(refuse(this.#parts.receiver, fault))
  }

  #take(results: ReceiveResult[], record: SignedRecord): void {
    const { events } = this.#parts
    const envelopes: Envelope[] = []
    for (const result of results) {
      if (!result.ok) return events.onRejection(result)
      envelopes.push(result.envelope)
    }
    if (envelopes.length === 1 && envelopes[0]!.body.intent === CONTROL) {
      this.free(recordSize(record))
      return this.#obey(envelopes[0]!)
    }
    const deliveries = this.#expects === 'messages' && deliveriesOf(envelopes, record)
    if (!deliveries) return this.#refuse(malformed('The peer sent a record that is no message here'))
    for (const delivery of deliveries) events.onDelivery(delivery)
  }

  #obey({ header, body }: Envelope): void {
    const { events } = this.#parts
    const control = readControl(body.content)
    if (control?.type === 'hello' && this.#expects === 'hello') {
      this.#expects = 'messages'
      events.onHello(header.sender, control)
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
