import type { Verifier } from '../../crypto/provider.js'
import type { Chain } from './chain.js'

export interface VerifiedChain extends Chain {
  text: string
  digest: string
  /** The keys under which its tokens' signatures hold. */
  verifiers: Verifier[]
}

const MAX_CHAINS = 4096
const MAX_TEXT_LENGTH = 4 * 1_048_576

/** A grant ends with its last signature. Hashing all of its text would cost more than the rest of a check. */
const nameOf = (text: string): string => text.slice(-48)

/** Drops its oldest chains when it has too many, or too much text. */
export class ChainCache {
  readonly #chains = new Map<string, VerifiedChain>()
  #textLength = 0

  get(text: string): VerifiedChain | undefined {
    const chain = this.#chains.get(nameOf(text))
    return chain?.text === text ? chain : undefined
  }

  add(chain: VerifiedChain): void {
    const name = nameOf(chain.text)
    this.#delete(name)
    this.#chains.set(name, chain)
    this.#textLength += chain.text.length
    while (this.#chains.size > MAX_CHAINS || this.#textLength > MAX_TEXT_LENGTH)
      this.#delete(this.#chains.keys().next().value!)
  }

  #delete(name: string): void {
    this.#textLength -= this.#chains.get(name)?.text.length ?? 0
    this.#chains.delete(name)
  }
}
