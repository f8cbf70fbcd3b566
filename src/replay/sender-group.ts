import { invalidArgument } from '../internal/options.js'
import { TableSet } from './table-set.js'

/** A sender's number is at most twice this, and must fit 16 bits. */
const MAX_SENDERS = 32_767

/** While it has no entries, the next new sender may be given its number. */
export interface Sender {
  readonly name: string
  readonly group: SenderGroup
  /** Marks its entries in the group's tables. */
  readonly number: number
}

/** The entries held for a sender, including expired ones. */
export const sizeOf = ({ group, number }: Sender): number => group.sizes[number] ?? 0

/**
 * Senders that share tables. It keeps no object for each, because tracing hundreds of thousands would make the
 * garbage collector pause.
 */
export class SenderGroup {
  readonly tables: TableSet
  /** The number of each sender that has entries, by its name. */
  readonly numbers = new Map<string, number>()
  /** By sender's number. */
  readonly sizes: number[] = []
  readonly #names: string[] = []
  #nextNumber = 0

  /** `onDrop` is told of each entry that the tables drop. */
  constructor(onDrop: (acceptedUntilMs: number, wasSendersLast: boolean) => void) {
    this.tables = new TableSet((number, acceptedUntilMs) => {
      const wasLast = --this.sizes[number]! === 0
      if (wasLast) {
        this.numbers.delete(this.#names[number]!)
        this.#names[number] = ''
      }
      onDrop(acceptedUntilMs, wasLast)
    })
  }

  /** A new sender is kept only once `count` is called for it. */
  sender(name: string): Sender {
    return { name, group: this, number: this.numbers.get(name) ?? this.#freeNumber() }
  }

  /** Counts a new entry, and gives the sender's new size. */
  count(sender: Sender): number {
    const { name, number } = sender
    const size = sizeOf(sender)
    if (size === 0) {
      this.numbers.set(name, number)
      this.#names[number] = name
    }
    return (this.sizes[number] = size + 1)
  }

  #freeNumber(): number {
    const { size } = this.numbers
    // Only commits, which are never refused as `full`, could bring so many.
    if (size > MAX_SENDERS) throw invalidArgument('Too many senders')
    while (this.sizes[this.#nextNumber]) this.#nextNumber = (this.#nextNumber + 1) % (size * 2 + 1)
    return this.#nextNumber
  }
}
