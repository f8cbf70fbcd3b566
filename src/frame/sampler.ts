import { encodeUtf8 } from '../internal/utf8.js'

/** Twice what training looks at. */
const MAX_SAMPLED_LENGTH = 1_048_576

/** Keeps an even sample of any number of texts in bounded memory, for `trainDictionary`. */
export class DictionarySampler {
  #texts: string[] = []
  #length = 0
  #stride = 1
  #seen = 0

  add(text: string): void {
    if (text === '' || this.#seen++ % this.#stride !== 0) return
    this.#texts.push(text)
    this.#length += text.length
    if (this.#length <= MAX_SAMPLED_LENGTH || this.#texts.length === 1) return
    // Too much is held: drop every other text, and keep half as many from now on.
    this.#stride *= 2
    this.#texts = this.#texts.filter((_, index) => index % 2 === 0)
    this.#length = this.#texts.reduce((length, kept) => length + kept.length, 0)
  }

  /** The texts that were kept, in UTF-8. */
  samples(): Uint8Array[] {
    return this.#texts.map(encodeUtf8)
  }
}
