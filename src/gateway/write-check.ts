// Whether a server could write its files. Only a warning, since a check may run as another user or on another machine.
import { accessSync, constants, existsSync } from 'node:fs'
import { dirname, sep } from 'node:path'
import { lockPath } from '../platform/node/audit-rotation.js'
import type { ReplayStoreLocation } from './config.js'

interface WrittenFiles {
  audit?: { file: string } | undefined
  replayStore: ReplayStoreLocation | 'memory'
}

function cannotWrite(path: string): string[] {
  try {
    accessSync(path, constants.W_OK)
    return []
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    return [`This user cannot write ${path} (${code}), which the server must be able to do`]
  }
}

export function writeWarnings({ audit, replayStore }: WrittenFiles): string[] {
  const files = [
    ...(audit ? [audit.file, lockPath(audit.file)] : []),
    ...(replayStore !== 'memory' && 'file' in replayStore ? [replayStore.file] : []),
  ]
  const folders = new Set(files.map((file) => dirname(file) + sep))
  return [...folders, ...files.filter((file) => existsSync(file))].flatMap(cannotWrite)
}
