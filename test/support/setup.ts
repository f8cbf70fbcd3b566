import fc from 'fast-check'

// Property tests are seeded, so that a failure repeats.
fc.configureGlobal({ seed: 20270101, numRuns: 300 })
