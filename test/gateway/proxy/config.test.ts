import { readFileSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { checkProxy, startProxy } from 'sealwire/gateway'
import { createKeyFiles } from 'sealwire/node'
import { expect, test } from 'vitest'
import { ROOT } from '../../support/programs.js'
import { useProxies } from './support.js'

const { cwd, serviceFile, clientFile } = useProxies()
const URL = 'http://127.0.0.1:3000'

test('a check reads a file saved on Windows, warns of an unknown sender, and writes nothing', async () => {
  const routes = [{ path: '/a/**', senders: ['shpo'] }]
  const { path } = serviceFile(`${URL}/`, { routes, origin: 'https://orders.example' })
  const pretty = JSON.stringify(JSON.parse(readFileSync(path, 'utf8')), undefined, '\t')
  writeFileSync(path, `\ufeff${pretty.replaceAll('\n', '\r\n')}\r\n`)
  const before = readdirSync(cwd)
  expect(await checkProxy(path, { port: 9 })).toEqual({
    mode: 'service',
    id: 'orders',
    host: '127.0.0.1',
    port: 9,
    forwardsTo: URL,
    peers: ['shop', 'admin'],
    routes,
    warnings: ['The route /a/** names shpo, who is no caller'],
  })
  expect(readdirSync(cwd)).toEqual(before)
})

test('a check warns of what would stop RFC 9421', async () => {
  const callers = ['shop.pub', 'admin.pub'].map((file) => ({ key: { file, keyId: 'k1' } }))
  const warningsFor = async (settings: object) => (await checkProxy(serviceFile(URL, settings).path)).warnings
  expect(await warningsFor({ callers })).toEqual([
    expect.stringMatching('origin'),
    expect.stringMatching('keyId k1'),
  ])
  expect(await warningsFor({ callers, schemes: ['sealwire'] })).toEqual([])
})

test('the files in the manual are good', async () => {
  const files = [...readFileSync(join(ROOT, 'docs/proxy.md'), 'utf8').matchAll(/```json\n([^]*?)```/g)]
  const modes = []
  for (const name of ['owner', 'planner', 'worker']) await createKeyFiles(join(cwd, name))
  for (const [, text] of files) {
    writeFileSync(join(cwd, 'manual.json'), text)
    modes.push((await checkProxy(join(cwd, 'manual.json'))).mode)
  }
  expect(modes).toEqual(['service', 'client', 'service', 'service'])
})

const refusal = (message: string) => ({ code: 'invalid_argument', message: expect.stringMatching(message) })

test.each<[object, string]>([
  [{ upstream: undefined }, 'either upstream'],
  [{ service: {} }, 'either upstream'],
  [{ version: 2 }, 'format version 2'],
  [{ origin: 'orders.example' }, 'origin: must be like'],
  [{ callers: [{ key: { file: 'a.pem', alg: 'ES256' } }] }, 'need file, alg and keyId'],
  [{ routes: undefined }, 'routes: '],
  [{ upstream: 'localhost:3000' }, 'upstream: must be like'],
  [{ upstream: `${URL}/api` }, 'no path'],
  [{ upstream: 'http://user:hunter2@127.0.0.1' }, '^(?!.*hunter2).*password'],
  [{ routes: [{ path: 'orders' }] }, 'routes\\[0\\].path: must be a path'],
  [{ routes: [{ path: '/users/:id' }] }, 'write \\* for a segment'],
  [{ routes: [{ path: '/**/admin' }] }, 'only as its last'],
  [{ routes: [{ path: '/', methods: ['get'] }] }, 'in capitals'],
  [{ routes: [{ path: '/**' }, { path: '/admin/**', senders: [] }] }, 'routes\\[1\\]: never applies'],
  [
    { routes: [{ path: '/a/*', methods: ['GET'] }, { path: '/a/new*' }] },
    'never applies, because /a/\\* comes',
  ],
  [
    {
      routes: [
        { path: '/a', methods: ['GET'] },
        { path: '/a/', methods: ['HEAD'] },
      ],
    },
    'never applies',
  ],
  [{ port: 3000 }, 'forward to itself'],
  [{ replayStore: 'Memory' }, 'write "memory"'],
  [{ replayStore: 'missing/a.sqlite' }, 'folder .*missing does not exist'],
  [{ audit: { file: 'missing/a.jsonl' } }, 'folder .*missing does not exist'],
  [{ routes: [{ path: '/', senders: ['*'] }] }, 'leave senders out'],
  [{ routes: [{ path: '/', allowedSenders: [] }] }, 'Unrecognized key'],
  [{ callers: [{ key: 'shop.pub' }, { key: 'shop.pub' }] }, 'repeats an earlier key'],
])('in front of a service, refuses %j', async (settings, message) => {
  await expect(checkProxy(serviceFile(URL, settings).path)).rejects.toMatchObject(refusal(message))
})

test.each<[object, string]>([
  [{ host: '0.0.0.0' }, 'loopback'],
  [{ port: 3000 }, 'forward to itself'],
  [{ scheme: 'rfc9421', streamUploads: true }, 'own scheme'],
  [{ routes: [] }, 'Unrecognized key'],
  [{ service: { url: URL, keys: ['orders.pub', 'eve.pub'] } }, 'different owners'],
  [{ service: { url: URL, keys: ['shop.pub'] } }, 'own id'],
])('beside a client, refuses %j', async (settings, message) => {
  await expect(checkProxy(clientFile(URL, settings).path)).rejects.toMatchObject(refusal(message))
})

test('a mistake in the call is named', async () => {
  const { path } = clientFile(URL)
  await expect(checkProxy(path, { host: '::' })).rejects.toMatchObject(refusal('loopback'))
  await expect(startProxy({} as never)).rejects.toMatchObject(refusal('JSON file'))
  await expect(startProxy(path, { onError() {} } as never)).rejects.toMatchObject(refusal('onLog'))
})
