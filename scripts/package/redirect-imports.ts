import { existsSync, readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { posix, sep } from 'node:path'
import ts from 'typescript'
import manifest from '../../package.json' with { type: 'json' }

/** The names that are imported from each module of a package, such as `hono` or `@noble/hashes/sha2.js`. */
export type ImportedNames = Map<string, Set<string>>

const isBundled = (module: string): boolean =>
  Object.keys(manifest.devDependencies).some((name) => `${module}/`.startsWith(`${name}/`))

/** Skips the output of a source that was since removed, which the compiler leaves behind. */
export const compiledFiles = (): string[] =>
  readdirSync('dist', { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.js') && existsSync(name.replace(/js$/, 'ts')))
    .map((name) => `dist/${name.replaceAll(sep, '/')}`)

/** The quoted paths of a file's imports and re-exports, last first. */
function importPaths(file: string, text: string): ts.StringLiteralLike[] {
  const found: ts.StringLiteralLike[] = []
  function visit(node: ts.Node): void {
    const isDynamic = ts.isCallExpression(node) && node.expression.kind === ts.SyntaxKind.ImportKeyword
    const isStatic = ts.isImportDeclaration(node) || ts.isExportDeclaration(node)
    const path = isDynamic ? node.arguments[0] : isStatic ? node.moduleSpecifier : undefined
    if (path && ts.isStringLiteralLike(path)) found.unshift(path)
    ts.forEachChild(node, visit)
  }
  visit(ts.createSourceFile(file, text, ts.ScriptTarget.Latest, true))
  return found
}

const exportedName = ({ propertyName, name }: ts.ImportOrExportSpecifier | ts.BindingElement): string =>
  (propertyName ?? name).getText()

/** The names that an import takes, or nothing if it takes the whole module. */
function namesTaken(node: ts.Node): string[] | undefined {
  if (ts.isImportDeclaration(node)) {
    const { name, namedBindings } = node.importClause ?? {}
    if (namedBindings && ts.isNamespaceImport(namedBindings)) return undefined
    return [...(name ? ['default'] : []), ...(namedBindings?.elements.map(exportedName) ?? [])]
  }
  if (ts.isExportDeclaration(node)) {
    const { exportClause } = node
    return exportClause && ts.isNamedExports(exportClause)
      ? exportClause.elements.map(exportedName)
      : undefined
  }
  // What is left is `const { ... } = await import(...)`.
  const declaration = node.parent.parent
  if (!ts.isAwaitExpression(node.parent) || !ts.isVariableDeclaration(declaration)) return undefined
  const { name } = declaration
  if (!ts.isObjectBindingPattern(name) || name.elements.some((one) => one.dotDotDotToken)) return undefined
  return name.elements.map(exportedName)
}

/** Points each import of a development dependency in dist/ at `<vendor>/<module>.js`, and says what they take. */
export function redirectImports(vendor: string): ImportedNames {
  const imported: ImportedNames = new Map()
  for (const file of compiledFiles()) {
    const original = readFileSync(file, 'utf8')
    const toVendor = `${posix.relative(posix.dirname(file), vendor)}/`
    let text = original
    for (const path of importPaths(file, original)) {
      // A file that the compiler did not write again is still redirected, even if its package is no longer bundled.
      const module = path.text.startsWith(toVendor)
        ? path.text.slice(toVendor.length, -'.js'.length)
        : path.text
      const target = isBundled(module) ? `${toVendor}${module}.js` : module
      if (target !== path.text) text = `${text.slice(0, path.getStart())}'${target}'${text.slice(path.end)}`
      if (!isBundled(module)) continue
      const names = namesTaken(path.parent)
      if (!names)
        throw new Error(
          `${file} takes all of ${module}, which is bundled. Name what it needs: ` +
            `import { name } from '${module}', or const { name } = await import('${module}')`,
        )
      imported.set(module, new Set([...(imported.get(module) ?? []), ...names]))
    }
    if (text !== original) writeFileSync(file, text)
  }
  return imported
}
