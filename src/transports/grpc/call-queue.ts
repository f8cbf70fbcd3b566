import { SerialQueue, throwUncaught } from '../../internal/serial-queue.js'
import type { Codec } from './library.js'

/** Runs the events of one call in order, though some must wait for cryptography. The first failure ends the call. */
export class CallQueue extends SerialQueue {
  constructor(onFailure: (error: unknown) => void) {
    super((error) => {
      this.stop()
      onFailure(error)
    })
  }

  /** Encodes at once, as grpc-js does, because the caller may change the message afterwards. */
  addEncoded(codec: Codec, message: unknown, step: (bytes: Uint8Array) => unknown): void {
    try {
      const bytes = codec.encode(message)
      this.add(() => step(bytes))
    } catch (error) {
      this.add(() => Promise.reject(error))
    }
  }

  /** Calls the user's code, unless the call is over. What that code throws stays uncaught, as in grpc-js. */
  notify(callback: () => void): void {
    try {
      if (!this.isStopped) callback()
    } catch (error) {
      throwUncaught(error)
    }
  }
}
