// Who may call, and what. A reload replaces it whole.
import type { Algorithm, Receiver, Sender } from '../../binding/index.js'
import type { Grant } from '../../internal/grant.js'
import type { MaybePromise } from '../../internal/maybe-promise.js'
import type { Answer } from './answer.js'
import type { Policy } from './policy.js'

/** Who a verified message is from. */
export interface Identity {
  sender: string
  alg: Algorithm
  keyId: string
  /** What the message had under `sealwire/grant`, unchecked. */
  grant: unknown
}

export interface Rights {
  policy: Policy
  /** Stands for the caller's key. If a reload gives another, what the old one opened is ended. */
  credential?: string
  /** The grant that they come from, if any. */
  grant?: Grant | undefined
}

export interface Authority {
  receiver: Receiver
  /** `trustedKeys` is the caller's header of that name. */
  senderFor(recipient: string, trustedKeys: string | undefined): Sender
  /** Gives an error if the caller has no rights at all. */
  rightsOf(identity: Identity): MaybePromise<Rights | Answer>
}

/** Something open on a caller's behalf, which a reload may take away. */
export interface Access {
  identity: Identity
  rights: Rights
  /** Whether these rights still allow it. */
  isAllowedBy(rights: Rights): boolean
  withdraw(answer: Answer): void
}
