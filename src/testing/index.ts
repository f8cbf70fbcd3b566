export { createMemoryReplayStore } from '../index.js'
