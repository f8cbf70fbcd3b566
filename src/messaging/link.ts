// A binding needs more than the public methods of a sender or receiver, so each is linked to the object behind it.

// Registered, so that a binding from another installed copy of Sealwire works. Raise the number if that could break.
export const LINK: unique symbol = Symbol.for('sealwire.link/1')

export interface Linked<Outer, Inner> {
  /** `original` has the public members as they were made, which shows whether one has been replaced. */
  [LINK]?: { original: Outer; inner: Inner }
}

export const link = <Outer extends object>(original: Outer, inner: object): Outer => ({
  ...original,
  [LINK]: { original, inner },
})
