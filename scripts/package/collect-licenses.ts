import { existsSync, readFileSync, readdirSync } from 'node:fs'

interface BundledPackage {
  name: string
  version: string
  /** Where its licence is. */
  folder: string
}

const HEADING = 'The files in this folder hold code of the following packages, each under its own licence.\n'
const RULE = '='.repeat(80)
const PACKAGE_FOLDER = /^.*node_modules\/((?:@[^/]+\/)?[^/]+)/
/** The MCP SDK is itself a bundle, and ships no licences for what it holds. Its bundler marks each part so. */
const INLINED_PACKAGE = /^\/\/#region \S*\/\.pnpm\/(@?[^@]+)@([^_/]+)/gm

const read = (path: string): string => readFileSync(path, 'utf8')
const versionIn = (folder: string): string => JSON.parse(read(`${folder}/package.json`)).version
const major = (version: string): number => parseInt(version)

function installedCopy(name: string, version: string): string {
  const folder = Object.keys(JSON.parse(read('package-lock.json')).packages).find(
    (path) =>
      path.endsWith(`node_modules/${name}`) && existsSync(path) && major(versionIn(path)) === major(version),
  )
  if (folder) return folder
  throw new Error(`The bundle holds ${name}. For its licence, run: npm install --save-dev ${name}@${version}`)
}

function packagesIn(file: string): BundledPackage[] {
  const [folder, name] = PACKAGE_FOLDER.exec(file)!
  const marks = new Map(
    [...read(file).matchAll(INLINED_PACKAGE)].map(([, name, version]) => [name!.replace('+', '/'), version!]),
  )
  return [
    { name: name!, version: versionIn(folder), folder },
    ...[...marks].map(([name, version]) => ({ name, version, folder: installedCopy(name, version) })),
  ]
}

function licenseIn(folder: string): string {
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|copying|notice)/i.test(file))
  if (files.length === 0) throw new Error(`${folder} has no licence file, so it cannot be bundled`)
  return files.map((file) => read(`${folder}/${file}`).trim()).join('\n\n')
}

/** One text with the name, version and licence of every package that has code in these files. */
export function collectLicenses(bundledFiles: string[]): string {
  const folders = new Map(
    bundledFiles.flatMap(packagesIn).map(({ name, version, folder }) => [`${name} ${version}`, folder]),
  )
  const sections = [...folders].map(
    ([title, folder]) => `${RULE}\n${title}\n${RULE}\n\n${licenseIn(folder)}\n`,
  )
  return [HEADING, ...sections.sort()].join('\n')
}
