import { existsSync } from 'node:fs'
import { join } from 'node:path'
import ts from 'typescript'
import { expect, test } from 'vitest'
import { type Release, current, describeWithOld, old } from './releases.js'

const codeEntries = ({ manifest }: Release) =>
  Object.entries<any>(manifest.exports).filter(([, target]) => target.types)

/** Such as `./http signRequest`, for each value that an entry gives at run time. */
async function valueNames(release: Release) {
  const names = []
  for (const [subpath] of codeEntries(release)) {
    const entry = await release.load(subpath.replace('.', 'sealwire'))
    names.push(...Object.keys(entry).map((name) => `${subpath} ${name}`))
  }
  return names
}

/** The same for the declarations, which also hold the types. */
function declaredNames(release: Release) {
  const files = codeEntries(release).map(([subpath, { types }]) => [subpath, join(release.root, types)])
  const options = { module: ts.ModuleKind.NodeNext, noLib: true, types: [] }
  const program = ts.createProgram(
    files.map(([, file]) => file!),
    options,
  )
  const checker = program.getTypeChecker()
  return files.flatMap(([subpath, file]) => {
    const entry = checker.getSymbolAtLocation(program.getSourceFile(file!)!)
    return entry ? checker.getExportsOfModule(entry).map(({ name }) => `${subpath} ${name}`) : []
  })
}

describeWithOld('the old entries', () => {
  test.each([
    ['value', valueNames, './http signRequest'],
    ['declaration', declaredNames, '. ReplayStore'],
  ])('still export every %s', async (_, namesOf, example) => {
    const [before, now] = [await namesOf(old), await namesOf(current)]
    expect(before).toContain(example)
    expect(before.filter((name) => !now.includes(name))).toEqual([])
  })

  test('still lead to a file', () => {
    const { exports } = current.manifest
    const isThere = (target: any) => target && existsSync(join(current.root, target.default ?? target))
    expect(Object.keys(old.manifest.exports).filter((subpath) => !isThere(exports[subpath]))).toEqual([])
  })
})
