// jsdom, with the globals that it lacks taken from Node, as Jest's users supply them.
import { TestEnvironment } from 'jest-environment-jsdom'

export default class extends TestEnvironment {
  async setup() {
    await super.setup()
    Object.assign(this.global, { TextEncoder, TextDecoder })
    Object.defineProperty(this.global, 'crypto', { value: crypto })
  }
}
