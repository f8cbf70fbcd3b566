import { statSync } from 'node:fs'

const modifiedAt = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0

/** Whether every output exists and was written after every input, so that a build step has nothing to do. */
export function isNewerThan(outputs: string[], inputs: string[]): boolean {
  const builtAt = Math.min(...outputs.map(modifiedAt))
  return inputs.every((path) => modifiedAt(path) < builtAt)
}
