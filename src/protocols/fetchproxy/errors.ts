import { SealwireError } from '../../errors.js'

/** Thrown for a frame that breaks the protocol. The message starts with the path of the field, and repeats no value. */
export class ProtocolError extends SealwireError {
  override name = 'ProtocolError'

  constructor(message: string) {
    super('malformed', message)
  }
}

/** Thrown when the extension answers a request with `ok: false`. The message is the extension's own. */
export class RequestError extends SealwireError {
  override name = 'RequestError'
  /** The extension's code, if it gave one, such as `capability_unavailable`. */
  readonly remoteCode: string | undefined

  constructor(message: string, remoteCode?: string) {
    super('request_failed', message)
    this.remoteCode = remoteCode
  }
}
