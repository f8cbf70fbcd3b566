import { onTestFinished } from 'vitest'
import { temporaryFolder } from './programs.js'

/** A new folder, which is removed when the test ends. */
export function testFolder() {
  const { path, remove } = temporaryFolder()
  onTestFinished(remove)
  return path
}
