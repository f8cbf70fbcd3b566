export { type TestClock, createTestClock } from './clock.js'
export { type TestKey, type TestPair, type TestPairOptions, type TestParty, createTestPair } from './pair.js'
export {
  type ReplayStoreCheck,
  type ReplayStoreCheckOptions,
  replayStoreChecks,
} from './replay-store-checks.js'
