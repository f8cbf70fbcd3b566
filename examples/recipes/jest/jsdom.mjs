import { TestEnvironment } from 'jest-environment-jsdom'

// jsdom lacks these, or has versions that Node's fetch refuses.
const FROM_NODE =
  `crypto CryptoKey TextEncoder TextDecoder structuredClone fetch Request Response Headers Blob
  AbortController AbortSignal ReadableStream TransformStream DecompressionStream`.split(/\s+/)

export default class extends TestEnvironment {
  async setup() {
    await super.setup()
    for (const name of FROM_NODE)
      Object.defineProperty(this.global, name, {
        value: globalThis[name],
        writable: true,
        configurable: true,
      })
  }
}
