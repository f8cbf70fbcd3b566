import { type Bytes, requireBytes } from '../../internal/bytes.js'
import { Fifo } from '../../internal/fifo.js'
import { GrowingBuffer } from '../../internal/growing-buffer.js'
import { discard } from '../../internal/read-stream.js'

const nothing = (): void => {}

/** Holds the bytes between whoever writes a body and whoever signs it. It has one writer and one reader. */
export class BodyPipe {
  /** Called after each `take` that leaves room for the writer. */
  onRoom: () => void = nothing
  /** Called when the reader wants no more. */
  onCancel: (reason: unknown) => void = nothing
  isEnded = false
  /** All the bytes that were written. */
  totalBytes = 0
  /** Set once the writer has failed or the reader has gone. */
  failure: { reason: unknown } | undefined
  readonly #capacity: number
  readonly #buffer: GrowingBuffer
  /** What did not fit, uncopied: the rest of one chunk, and then any that were written in spite of that. */
  #rest: Uint8Array | undefined
  readonly #later = new Fifo<Uint8Array>()
  #spare: Bytes | undefined
  #onChange: () => void = nothing

  constructor(capacity: number) {
    this.#capacity = capacity
    this.#buffer = new GrowingBuffer(capacity)
  }

  get isFull(): boolean {
    return this.#rest !== undefined
  }

  get isEmpty(): boolean {
    return this.#buffer.length === 0
  }

  get firstByte(): number | undefined {
    return this.#buffer.bytes[0]
  }

  /** After `false`, the writer must leave the chunk alone and write no more until `onRoom`. */
  write(chunk: Uint8Array): boolean {
    if (this.failure) return false
    this.totalBytes += chunk.length
    if (this.isFull) this.#later.push(chunk)
    else this.#copy(chunk)
    this.#onChange()
    return !this.isFull
  }

  /** The writer must leave the last chunk alone for good, which saves copying it. */
  end(chunk?: Uint8Array): void {
    if (chunk && !this.isFull && this.#buffer.adopt(chunk)) this.totalBytes += chunk.length
    else if (chunk) this.write(chunk)
    this.isEnded = true
    this.#onChange()
  }

  fail(reason: unknown): void {
    this.failure ??= { reason }
    this.#onChange()
  }

  cancel(reason: unknown): void {
    this.fail(reason)
    this.onCancel(reason)
  }

  /** Waits until the pipe has some bytes or is full, as asked, or until the body is over or the time is up. */
  async waitUntil(state: 'notEmpty' | 'full', timeoutMs?: number): Promise<void> {
    const isReady = (): boolean =>
      this.isEnded || !!this.failure || (state === 'full' ? this.isFull : !this.isEmpty)
    if (isReady()) return
    let timer: ReturnType<typeof setTimeout> | undefined
    await new Promise<void>((resolve) => {
      if (timeoutMs !== undefined) timer = setTimeout(resolve, timeoutMs)
      this.#onChange = () => void (isReady() && resolve())
    })
    this.#onChange = nothing
    clearTimeout(timer)
  }

  /** Gives what has gathered, up to the capacity. */
  take(): Bytes {
    let chunk = this.#rest
    // A writer that filled the pipe will do so again, so it gets all the room at once.
    const bytes = this.#buffer.take(chunk && (this.#spare ?? new Uint8Array(this.#capacity)))
    this.#rest = this.#spare = undefined
    for (; chunk; chunk = this.isFull ? undefined : this.#later.shift()) this.#copy(chunk)
    if (!this.isFull) this.onRoom()
    return bytes
  }

  /** Lets the pipe use again what `take` gave, so that a long stream leaves no garbage. */
  giveBack(bytes: Uint8Array): void {
    if (bytes.length === this.#capacity) this.#spare = bytes as Bytes
  }

  #copy(chunk: Uint8Array): void {
    if (this.#buffer.append(chunk)) return
    const room = this.#capacity - this.#buffer.length
    this.#buffer.append(chunk.subarray(0, room))
    this.#rest = chunk.subarray(room)
  }
}

/** Writes a web stream into a pipe, as fast as the pipe is emptied. */
export async function fillPipe(pipe: BodyPipe, body: ReadableStream<Uint8Array>): Promise<void> {
  try {
    const reader = body.getReader()
    pipe.onCancel = (reason) => discard(reader, reason)
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      const chunk = requireBytes('A chunk of a body', next.value)
      if (!pipe.write(chunk)) await new Promise<void>((resolve) => (pipe.onRoom = resolve))
    }
    pipe.end()
  } catch (error) {
    pipe.cancel(error)
  }
}
