// The doc comments as a user's editor shows them, which is from the built types. Build first.
import { execFile } from 'node:child_process'
import { readFileSync, readdirSync } from 'node:fs'
import { join, sep } from 'node:path'
import { promisify } from 'node:util'
import ts from 'typescript'
import { expect, test } from 'vitest'
import { ENTRIES } from './package/entries.js'
import { testFolder } from './support/folder.js'
import { ROOT } from './support/programs.js'

/** The calls that a user starts with. Each needs an example. */
const MAIN_CALLS: Record<string, string[]> = {
  sealwire: ['createSender', 'createReceiver', 'createMemoryReplayStore', 'generateKeyPair'],
  'sealwire/7h3': ['signQueueMessage', 'wrapMcpClient', 'wrapMcpServer', 'wrapWebSocket'],
  'sealwire/advisory': ['parseAdvisory'],
  'sealwire/audit': ['createAuditLog'],
  'sealwire/binding': ['defineBinding'],
  'sealwire/canonical': ['canonicalize'],
  'sealwire/cbor': ['cborFormat'],
  'sealwire/cloudflare': ['createDurableReplayStore'],
  'sealwire/delegation': ['issueGrant', 'delegateGrant', 'acceptGrants'],
  'sealwire/encryption': ['encryptTo', 'decryptWith'],
  'sealwire/fetchproxy': ['openServerSession', 'openExtensionSession'],
  'sealwire/frame': ['encodeFrame', 'defineMessage', 'openConnection', 'trainDictionary'],
  'sealwire/gateway': ['startGateway', 'connectToGateway', 'startProxy', 'serveFetch'],
  'sealwire/grpc': ['createClientInterceptor', 'createServerInterceptor'],
  'sealwire/http': [
    ...['expressMiddleware', 'fastifyHook', 'honoMiddleware', 'nodeHandler', 'fetchHandler'],
    ...['createSignedFetch', 'signRequest', 'verifyRequest'],
  ],
  'sealwire/keys': ['createKeyring', 'createWellKnownResolver', 'withRevocationCheck'],
  'sealwire/mcp': ['signedTransport', 'createAipMcpGatewayRuntime'],
  'sealwire/metrics': ['createPrometheusMetrics', 'createOpenTelemetryMetrics'],
  'sealwire/node': [
    'createSqliteReplayStore',
    'loadSigningKey',
    'loadTrustedKey',
    'nodeCrypto',
    'openAuditLog',
  ],
  'sealwire/queue': ['signQueueMessage', 'createQueueConsumer'],
  'sealwire/redis': ['createRedisReplayStore'],
  'sealwire/rfc9421': ['rfc9421', 'webBotAuth'],
  'sealwire/testing': ['createTestPair', 'replayStoreChecks'],
  'sealwire/vault': ['createVaultClient'],
  'sealwire/vault/server': ['createVaultServer'],
  'sealwire/webhook': ['createWebhookSigner', 'createWebhookVerifier'],
  'sealwire/websocket': ['openChannel', 'acceptChannel'],
  'sealwire/wasm': ['init'],
}

/** What an example may use without declaring it. */
const AMBIENT = `declare global {
  const sender: import('sealwire').Sender
  const receiver: import('sealwire').Receiver
  const key: import('sealwire').SigningKey
  const keys: import('sealwire').TrustedKey[]
  const keyring: import('sealwire/keys').Keyring
  const replayCache: import('sealwire').ReplayStore
  const privateKey: string, publicKey: string, secret: string, grant: string, url: string
  const wire: Uint8Array
  const request: Request
  const socket: WebSocket
  function askUser(question: string): Promise<boolean>
}`

const OPTIONS: ts.CompilerOptions = {
  strict: true,
  // `tsc --init` turns this on.
  exactOptionalPropertyTypes: true,
  module: ts.ModuleKind.NodeNext,
  target: ts.ScriptTarget.ES2023,
  types: ['node'],
  skipLibCheck: true,
}

const SOURCES = readdirSync(join(ROOT, 'src'), { recursive: true, encoding: 'utf8' }).filter((name) =>
  name.endsWith('.ts'),
)

/** Each `@example` of a file, up to the next tag or the end of its comment. */
function examplesIn(source: string) {
  const text = readFileSync(join(ROOT, 'src', source), 'utf8')
  return [...text.matchAll(/\* @example\b([^]*?)(?=\* @|\*\/)/g)].map(({ 1: body, index }) => ({
    place: `src/${source}:${text.slice(0, index).split('\n').length}`,
    code: /^```ts\n([^]*)```$/.exec(body.replace(/^ *\* ?/gm, '').trim())?.[1],
  }))
}

const examples = SOURCES.flatMap(examplesIn)

/** A file that is only in memory. It is inside the package, so that it can import the package by name. */
const pathOf = (name: string) => join(ROOT, name).replaceAll(sep, '/')

function compile(files: Map<string, string>): ts.Program {
  const host = ts.createCompilerHost(OPTIONS)
  host.getCurrentDirectory = () => ROOT
  host.readFile = (path) => files.get(path) ?? ts.sys.readFile(path)
  return ts.createProgram([...files.keys()], OPTIONS, host)
}

const program = compile(
  new Map([
    [pathOf('ambient.ts'), AMBIENT],
    [pathOf('entries.ts'), ENTRIES.map((entry) => `import {} from '${entry}'`).join('\n')],
    ...examples.map(({ code = '' }, index) => [pathOf(`example-${index}.ts`), code] as const),
  ]),
)
const checker = program.getTypeChecker()

function errorsIn(name: string): string[] {
  const file = program.getSourceFile(pathOf(name))!
  return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
    ({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'),
  )
}

function exportsOf(entry: string): Map<string, ts.Symbol> {
  const { statements } = program.getSourceFile(pathOf('entries.ts'))!
  const { moduleSpecifier } = statements[ENTRIES.indexOf(entry)] as ts.ImportDeclaration
  const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(moduleSpecifier)!)
  return new Map(
    symbols.map((one) => [one.name, one.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(one) : one]),
  )
}

test.each(ENTRIES)('every export of %s has a doc comment', (entry) => {
  const exported = [...exportsOf(entry)]
  const bare = exported.filter(([, symbol]) => symbol.getDocumentationComment(checker).length === 0)
  expect(exported).not.toEqual([])
  expect(bare.map(([name]) => name)).toEqual([])
})

test.each(ENTRIES)('each main call of %s has an example that uses it', (entry) => {
  const exported = exportsOf(entry)
  for (const name of MAIN_CALLS[entry]) {
    const example = exported
      .get(name)
      ?.getJsDocTags(checker)
      .find((tag) => tag.name === 'example')
    expect(ts.displayPartsToString(example?.text), name).toMatch(
      new RegExp(`import .*\\b${name}\\b.* from '${entry}'`),
    )
  }
})

test('the names that examples take for granted have real types', () => {
  expect(errorsIn('ambient.ts')).toEqual([])
})

test.each(examples.map(({ place, code }, index) => [place, code, index] as const))(
  'the example at %s is a ts block that compiles',
  (_place, code, index) => {
    expect(code).toMatch(/ from 'sealwire[/']/)
    expect(errorsIn(`example-${index}.ts`)).toEqual([])
  },
)

test('the JavaScript has no copy of the examples, and keeps its marks for bundlers', () => {
  const built = readFileSync(join(ROOT, 'dist/src/messaging/sender.js'), 'utf8')
  expect(built).not.toContain('@example')
  expect(built).toContain('/* @__PURE__ */')
})

test('TypeDoc builds the reference without a warning, with modules named as they are imported', async () => {
  const path = testFolder()
  const json = join(path, 'api.json')
  const args = ['node_modules/typedoc/bin/typedoc', '--out', join(path, 'html'), '--json', json]
  await promisify(execFile)(process.execPath, args, { cwd: ROOT })
  const modules: { name: string }[] = JSON.parse(readFileSync(json, 'utf8')).children
  expect(modules.map(({ name }) => name).sort()).toEqual(ENTRIES.toSorted())
})
