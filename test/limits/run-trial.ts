import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { TRIALS } from './trials.js'

/** Runs a script of this folder on the built package, and gives what it prints. */
export async function runCapped(script: string, heapMib: number, argument: string): Promise<string> {
  const flags = ['--expose-gc', `--max-old-space-size=${heapMib}`, '--import', 'tsx']
  const path = fileURLToPath(new URL(script, import.meta.url))
  return (await promisify(execFile)(process.execPath, [...flags, path, argument])).stdout
}

/** The heap flag does not count buffers or the core's memory, so the peak resident size has a cap too. */
export async function runTrial(name: string): Promise<number> {
  assert(Object.hasOwn(TRIALS, name), `Choose from: ${Object.keys(TRIALS).join(', ')}`)
  const { heapMib, peakMib } = TRIALS[name]!
  const peak = Number(await runCapped('child.ts', heapMib, name))
  assert(peak > 0 && peak <= peakMib, `The peak was ${peak} MiB, and the cap is ${peakMib}`)
  return peak
}
