// A log's newest file is always at its path. The earlier ones are beside it, as PATH.part-000001 and so on.
import { link, open, readdir, rm, stat } from 'node:fs/promises'
import { basename, dirname } from 'node:path'

const PART_SUFFIX = /\.part-\d{6,}$/

/** `path` may be any file of the log. */
export const partPath = (path: string, part: number): string =>
  `${path.replace(PART_SUFFIX, '')}.part-${String(part).padStart(6, '0')}`

export const nextPath = (path: string): string => `${path}.part-next`

export const lockPath = (path: string): string => `${path}.lock`

export async function hasRotatedFiles(path: string): Promise<boolean> {
  const names = await readdir(dirname(path)).catch(() => [])
  return names.some((name) => PART_SUFFIX.test(name) && name.replace(PART_SUFFIX, '') === basename(path))
}

/** A new file's name is safe from a power cut only once its folder is. Windows cannot sync a folder. */
export async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return
  const folder = await open(dirname(path))
  await folder.sync().finally(() => folder.close())
}

/**
 * Writes the next file, and gives its inode. The current one gets its name as `keepAsPart` too. Readers see neither
 * until the next file is renamed to `path`, so that one step is the whole rotation.
 */
export async function prepareRotation(path: string, text: string, keepAsPart?: number): Promise<number> {
  const next = await open(nextPath(path), 'ax', 0o600)
  try {
    await next.writeFile(text)
    await next.sync()
    if (keepAsPart !== undefined) await link(path, partPath(path, keepAsPart))
    await syncFolder(path)
    return (await next.stat()).ino
  } finally {
    await next.close()
  }
}

/** Removes what a rotation of `part` has left, if it stopped before its rename. */
export async function undoRotation(path: string, part: number): Promise<void> {
  await rm(nextPath(path), { force: true })
  const kept = partPath(path, part)
  const [current, other] = await Promise.all([stat(path), stat(kept).catch(() => undefined)])
  if (kept !== path && other?.ino === current.ino) await rm(kept)
}
