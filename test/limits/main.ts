// node --import tsx test/limits/main.ts [name]...
// Runs the named trials, or all, each in a process of its own under its caps.
import { runTrial } from './run-trial.js'
import { TRIALS } from './trials.js'

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(TRIALS)
for (const name of names) {
  try {
    console.log(`PASS ${name}: peak ${await runTrial(name)} MiB`)
  } catch (error) {
    console.log(`FAIL ${name}: ${(error as Error).message}`)
    process.exitCode = 1
  }
}
