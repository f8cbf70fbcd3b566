// A route of a real Next.js application, built for production.
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join, parse } from 'node:path'
import { promisify } from 'node:util'
import { afterAll, beforeAll, expect, test, vi } from 'vitest'
import { SECRET } from '../../support/parties.js'
import { ROOT, freePort, temporaryFolder } from '../../support/programs.js'
import { readText } from './servers.js'
import { client } from './support.js'

const ROUTE = `
import { notFound, redirect } from 'next/navigation'
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { fetchHandler, verifiedRequest } from 'sealwire/http'

const key = { alg: 'HS256', keyId: 'k1', secret: ${JSON.stringify(SECRET)} }
const options = {
  sender: createSender({ id: 'api', key }),
  receiver: createReceiver({ id: 'api', keys: [{ sender: 'client', ...key }], replayCache: createMemoryReplayStore() }),
  streamUploads: true,
}
let feed

export const GET = fetchHandler(options, async (request, { params }) => {
  const { name } = await params
  const line = (text) => new TextEncoder().encode(text)
  if (name === 'feed') return new Response(new ReadableStream({ start: (given) => (feed = given).enqueue(line('one')) }))
  if (name === 'old') redirect('/echo/new?a;b')
  if (name === 'none') notFound()
  if (name === 'more') feed.enqueue(line('two'))
  const target = request.url.replace(/^.*?\\/echo/, '')
  return Response.json([name, target, request.nextUrl.searchParams.get('q'), verifiedRequest(request).sender])
})

export const PUT = fetchHandler(options, async (request) => Response.json((await request.arrayBuffer()).byteLength))
`

const NEXT = join(ROOT, 'node_modules/next/dist/bin/next')
const folder = temporaryFolder()
const env = { ...process.env, NODE_ENV: 'production', NEXT_TELEMETRY_DISABLED: '1' }
let server: ReturnType<typeof spawn>
let origin: string

beforeAll(async () => {
  const files = {
    'package.json': '{ "private": true, "type": "module" }',
    // The packages are links, which must lie under Turbopack's root.
    'next.config.js': `export default { turbopack: { root: ${JSON.stringify(parse(ROOT).root)} } }`,
    'app/echo/[name]/route.js': ROUTE,
  }
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder.path, name)), { recursive: true })
    writeFileSync(join(folder.path, name), text)
  }
  mkdirSync(join(folder.path, 'node_modules'))
  for (const name of ['next', 'react', 'react-dom', 'sealwire'])
    symlinkSync(
      name === 'sealwire' ? ROOT : join(ROOT, 'node_modules', name),
      join(folder.path, 'node_modules', name),
    )
  await promisify(execFile)(process.execPath, [NEXT, 'build'], { cwd: folder.path, env })
  const port = await freePort()
  server = spawn(process.execPath, [NEXT, 'start', '-H', '127.0.0.1', '-p', String(port)], {
    cwd: folder.path,
    env,
    stdio: 'ignore',
  })
  origin = `http://127.0.0.1:${port}/echo`
  await vi.waitFor(() => fetch(origin), 30_000)
})

afterAll(async () => {
  if (server?.kill('SIGKILL')) await once(server, 'exit')
  folder.remove()
})

test('the route gets its own kind of request, spelt as it was signed', async () => {
  const target = '/a^b?q=a%20b&ids=1,2&flag'
  expect(await (await client().fetch(origin + target)).json()).toEqual(['a^b', target, 'a b', 'client'])
  expect((await client().fetch(origin + target, { method: 'HEAD' })).status).toBe(200)
  expect((await fetch(origin + target)).status).toBe(401)
})

test('redirect() and notFound() are signed', async () => {
  const { fetch } = client()
  expect((await fetch(`${origin}/old`)).url).toBe(`${origin}/new?a;b`)
  expect((await fetch(`${origin}/none`)).status).toBe(404)
})

test('a stream arrives as it is written', async () => {
  const { fetch } = client()
  const reader = (await fetch(`${origin}/feed`)).body!.getReader()
  expect(await readText(reader, 'one')).toBe('one')
  await fetch(`${origin}/more`)
  expect(await readText(reader, 'two')).toBe('two')
  await reader.cancel()
})

test('a large upload is taken as a stream, and refused whole', async () => {
  const init = { method: 'PUT', body: Buffer.alloc(3_000_000) }
  expect(await (await client({ streamUploads: true }).fetch(`${origin}/file`, init)).json()).toBe(3_000_000)
  await expect(client().fetch(`${origin}/file`, init)).rejects.toMatchObject({ code: 'too_large' })
})
