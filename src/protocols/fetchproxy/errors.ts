import { SealwireError } from '../../errors.js'

/** A frame that breaks the protocol. The message starts with the path of the field, and repeats no value. */
export class ProtocolError extends SealwireError {
  override name = 'ProtocolError'

  constructor(message: string) {
    super('malformed', message)
  }
}

/** The extension answered `ok: false`. The message is its own. */
export class RequestError extends SealwireError {
  override name = 'RequestError'
  /** The extension's code, if it gave one, such as `capability_unavailable`. */
  readonly remoteCode: string | undefined

  constructor(message: string, remoteCode?: string) {
    super('request_failed', message)
    this.remoteCode = remoteCode
  }
}
