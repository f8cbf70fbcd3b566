import { readMemory } from './memory.js'
import { TRIALS } from './trials.js'

await TRIALS[process.argv[2]!]!.run()
console.log(readMemory().peak)
