import { SealwireError } from '../errors.js'

/** Where a `Session` stands: before `Hello`, after it, or after `Bye`. */
export type SessionState = 'Handshake' | 'Active' | 'Closed'
/** What a `Session` can be told has happened. */
export type SessionEvent = 'Hello' | 'Data' | 'Bye'

/** Checks that events come in AATP's order: one `Hello`, any number of `Data`, one `Bye`. */
export class Session {
  #state: SessionState = 'Handshake'

  get state(): SessionState {
    return this.#state
  }

  /** Returns the new state. Any other order throws `illegal_transition` and changes nothing. */
  apply(event: SessionEvent): SessionState {
    if (this.#state === 'Handshake' && event === 'Hello') return (this.#state = 'Active')
    if (this.#state === 'Active' && event === 'Data') return this.#state
    if (this.#state === 'Active' && event === 'Bye') return (this.#state = 'Closed')
    throw new SealwireError('illegal_transition', `${event} is not allowed in the state ${this.#state}`)
  }
}
