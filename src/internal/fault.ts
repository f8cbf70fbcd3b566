import { type RejectionCode, SealwireError } from '../errors.js'

/** Why a message is unfit. It is a value, not an exception: a flood of bad input must stay cheap. */
export class Fault {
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

export const tooLarge = (maxBytes: number): Fault =>
  new Fault('too_large', `The message exceeds the limit of ${maxBytes} bytes`)
