import type { Envelope } from '../binding/index.js'
import { Fault, mismatch } from '../internal/fault.js'
import { invalidArgument } from '../internal/options.js'
import type { MessageCheck } from './carrier.js'
import { cancelledId, isCall, isRequest } from './json-rpc.js'
import type { JSONRPCMessage, RequestId } from './sdk-types.js'

/** @inline */
export type Peer = string | ((sender: string) => boolean)

export const MAX_OPEN_MESSAGES = 65_536

/** The `messageId` under which each open request was signed. */
type OpenRequests = Map<RequestId | undefined, string>

function take(requests: OpenRequests, id: RequestId | undefined): string | undefined {
  const messageId = requests.get(id)
  requests.delete(id)
  return messageId
}

/** Who is at the other end of a connection, and which requests are open in each direction. */
export class Conversation {
  #peer: Peer
  readonly #ours: OpenRequests = new Map()
  readonly #theirs: OpenRequests = new Map()

  constructor(peer: Peer) {
    this.#peer = peer
  }

  /** For a message that we are about to sign. A response or a cancellation closes its request. */
  address(message: JSONRPCMessage): { recipient: string; correlationId: string | undefined } {
    if (typeof this.#peer !== 'string')
      throw invalidArgument("No peer has spoken yet: the side that speaks first needs its peer's id as peer")
    const correlationId = isCall(message)
      ? take(this.#ours, cancelledId(message))
      : take(this.#theirs, message.id)
    return { recipient: this.#peer, correlationId }
  }

  awaitAnswer(id: RequestId, messageId: string): void {
    this.#ours.set(id, messageId)
  }

  /** Stops waiting for an answer, and says whether one was awaited. */
  giveUp(id: RequestId | undefined): boolean {
    return this.#ours.delete(id)
  }

  isServing(id: RequestId): boolean {
    return this.#theirs.has(id)
  }

  readonly check: MessageCheck = (message, { header, body }) => {
    const peer = this.#peer
    if (typeof peer === 'string' ? header.sender !== peer : peer(header.sender) !== true)
      return mismatch("The sender is not this connection's peer")
    if (isRequest(message)) {
      if (this.#theirs.size >= MAX_OPEN_MESSAGES)
        return new Fault('too_large', `More than ${MAX_OPEN_MESSAGES} requests are open`)
      // A copy of the open request goes on to be refused as the replay that it is.
      const served = this.#theirs.get(message.id) ?? header.messageId
      return served === header.messageId ? undefined : mismatch('A request with this id is already open')
    }
    if (isCall(message)) {
      const cancelled = this.#theirs.get(cancelledId(message)) ?? body.correlationId
      return cancelled === body.correlationId
        ? undefined
        : mismatch('The cancellation is for another request')
    }
    // Only an error without an id answers no request.
    const answered = this.#ours.get(message.id)
    return answered === body.correlationId && (answered !== undefined || message.id === undefined)
      ? undefined
      : mismatch('The response answers no open request')
  }

  /** Records a message that passed every check. */
  accept(message: JSONRPCMessage, { header }: Envelope): void {
    this.#peer = header.sender
    if (isRequest(message)) this.#theirs.set(message.id, header.messageId)
    else if (isCall(message)) this.#theirs.delete(cancelledId(message))
    else this.#ours.delete(message.id)
  }
}
