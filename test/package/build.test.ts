// The step after the compiler, run on a small project of its own whose files stand for the compiler's output.
import { cpSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { testFolder } from '../support/folder.js'
import { ROOT } from '../support/programs.js'
import { evaluate, run, tool } from './run.js'

function newProject() {
  const path = testFolder()
  for (const name of ['scripts', 'package.json', 'package-lock.json'])
    cpSync(join(ROOT, name), join(path, name), { recursive: true })
  symlinkSync(join(ROOT, 'node_modules'), join(path, 'node_modules'), 'junction')
  function write(name: string, text: string) {
    mkdirSync(dirname(join(path, name)), { recursive: true })
    writeFileSync(join(path, name), text)
  }
  // It has no entries, so only the types of `sealwire/wasm` are looked for.
  const manifest = JSON.parse(readFileSync(join(path, 'package.json'), 'utf8'))
  write('package.json', JSON.stringify({ ...manifest, exports: {} }))
  write('dist/src/kernel/wasm/init.d.ts', 'export {}')
  write('src/kernel/wasm/init.ts', '')
  return {
    path,
    compile(name: string, text: string) {
      write(`src/${name}.ts`, text)
      write(`dist/src/${name}.js`, text)
      write('dist/tsconfig.tsbuildinfo', '')
    },
    build: () => run(path, tool('tsx'), ['scripts/build-package.ts']),
    read: (name: string) => readFileSync(join(path, name), 'utf8'),
    exportsOf: async (name: string) =>
      (await evaluate(path, `console.log(Object.keys(await import('./dist/${name}.js')).join())`)).trim(),
  }
}

test('it redirects imports, and leaves text that looks like one', async () => {
  const project = newProject()
  const text = "export const code = `\nimport { Absent } from 'hono'`\n"
  project.compile(
    'a/b',
    `export { encode as write } from 'cborg'\nconst { decode } = await import('cborg')\n${text}`,
  )
  await project.build()
  expect(project.read('dist/src/a/b.js')).not.toContain("'cborg'")
  expect(project.read('dist/src/a/b.js')).toContain(text)
  expect(await project.exportsOf('src/a/b')).toBe('code,write')
  expect(await project.exportsOf('vendor/cborg')).toBe('decode,encode')
})

test('it follows the compiler as single files come and go, and otherwise does nothing', async () => {
  const project = newProject()
  project.compile('first', "import { encode } from 'cborg'")
  await project.build()
  const builtAt = () => statSync(join(project.path, 'dist/vendor/cborg.js')).mtimeMs
  const before = builtAt()
  await project.build()
  expect(builtAt()).toBe(before)

  project.compile('second', "import { decode as read } from 'cborg'")
  await project.build()
  expect(await project.exportsOf('vendor/cborg')).toBe('decode,encode')

  rmSync(join(project.path, 'src/first.ts'))
  project.compile('third', '')
  await project.build()
  expect(await project.exportsOf('vendor/cborg')).toBe('decode')
})

test('it takes a redirect back when the package becomes one that users install', async () => {
  const project = newProject()
  project.compile('first', "import { encode } from 'cborg'")
  await project.build()
  const manifest = JSON.parse(project.read('package.json'))
  manifest.dependencies.cborg = manifest.devDependencies.cborg
  delete manifest.devDependencies.cborg
  writeFileSync(join(project.path, 'package.json'), JSON.stringify(manifest))
  await project.build()
  expect(project.read('dist/src/first.js')).toBe("import { encode } from 'cborg'")
})

test.each(["import * as cborg from 'cborg'", "export * from 'cborg'", "const cborg = await import('cborg')"])(
  'it refuses %s, which names nothing',
  async (text) => {
    const project = newProject()
    project.compile('whole', text)
    await expect(project.build()).rejects.toThrow('dist/src/whole.js takes all of cborg')
  },
)
