import { type RejectionCode, SealwireError } from '../errors.js'

/** Why a message is refused. The text may reach the peer and the logs, so it must hold no secret. */
export interface Reason {
  readonly code: RejectionCode
  readonly message: string
}

/** A reason that Sealwire found. It is returned, not thrown, so that a flood of bad input stays cheap. */
export class Fault implements Reason {
  readonly code: RejectionCode
  /** 7h3's wording, where it has one. */
  readonly summary: string
  readonly message: string

  constructor(code: RejectionCode, summary: string, detail?: string) {
    this.code = code
    this.summary = summary
    this.message = detail === undefined ? summary : `${summary}: ${detail}`
  }

  /** For when the message is the caller's own. */
  toError(): SealwireError {
    return new SealwireError(this.code, this.message)
  }
}

export const malformed = (reason: string): Fault => new Fault('malformed', reason)

export const badSignature = (): Fault => new Fault('bad_signature', 'Signature verification failed')

export const mismatch = (reason: string): Fault => new Fault('binding_mismatch', reason)

export const tooLarge = (maxBytes: number): Fault =>
  new Fault('too_large', `The message exceeds the limit of ${maxBytes} bytes`)
