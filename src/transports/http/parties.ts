import { invalidArgument } from '../../internal/options.js'
import { receiverPort, senderPort } from '../../messaging/binding.js'
import type { Receiver } from '../../messaging/receiver.js'
import type { Sender } from '../../messaging/sender.js'

/** A response is addressed to whoever signed the request, and must be signed by whoever was addressed. */
export function requireOneParty(sender: Sender, receiver: Receiver): void {
  senderPort(sender)
  receiverPort(receiver)
  if (sender.id !== receiver.id)
    throw invalidArgument('sender and receiver must have the same id: both stand for this side')
}
