import { build } from 'esbuild'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import * as fp from 'sealwire/fetchproxy'
import { nodeCrypto } from 'sealwire/node'
import { expect, onTestFinished, test, vi } from 'vitest'
import { WebSocket, WebSocketServer } from 'ws'
import { chromiumPath, launchChromium } from '../../support/chromium.js'
import { testFolder } from '../../support/folder.js'
import { ROOT } from '../../support/programs.js'
import { startWorker } from '../../support/workerd.js'
import { extensionOptions, outcome, serverOptions } from './peers.js'
import { FETCH, FETCHED, FULL_SCOPE, ORIGIN } from './samples.js'

const bundlePage = () =>
  build({
    entryPoints: [join(import.meta.dirname, 'page.ts')],
    bundle: true,
    write: false,
    format: 'esm',
    metafile: true,
  })

test('the entry needs no other package, and no WASM', async () => {
  const inputs = Object.keys((await bundlePage()).metafile.inputs)
  expect(inputs).toContain('dist/src/protocols/fetchproxy/index.js')
  expect(inputs.filter((path) => /node_modules|kernel/.test(path))).toEqual([])
})

test.skipIf(!chromiumPath)(
  'Node pairs with a page in Chromium, and they exchange sealed requests',
  async () => {
    const files = {
      '/': [
        'text/html',
        '<meta charset="utf-8"><h1>Grüße</h1><script type="module" src="/page.js"></script>',
      ],
      '/page.js': ['text/javascript', (await bundlePage()).outputFiles[0].text],
    }
    const site = createServer(async (request, response) => {
      const [type, content] = files[request.url] ?? ['text/plain', await buffer(request)]
      response.setHeader('content-type', type).end(content)
    }).listen(0, '127.0.0.1')
    await once(site, 'listening')
    const address = `http://127.0.0.1:${site.address().port}`
    const browser = await launchChromium()
    onTestFinished(() => browser.close().then(() => void site.close()))

    const options = await serverOptions({
      scope: { ...FULL_SCOPE, domSelectors: [{ name: 'title', selector: 'h1' }] },
      crypto: nodeCrypto,
    })
    const listener = new WebSocketServer({
      server: site,
      verifyClient: ({ origin }) => fp.isAllowedOrigin(origin, [address]),
    })
    const page = await browser.newPage()
    const dialogs = []
    let verdict = 'dismiss'
    page.on('dialog', (dialog) => (dialogs.push(dialog.message()), dialog[verdict]()))
    async function visit() {
      const opening = new Promise((resolve) =>
        listener.once('connection', (socket) => resolve(outcome(fp.openServerSession(socket, options)))),
      )
      await page.goto(address, { waitUntil: 'commit', timeout: 0 })
      return opening
    }
    const titleBecomes = (title) =>
      page.waitForFunction((wanted) => document.title === wanted, title, { polling: 20, timeout: 0 })

    // A browser may not send the close code 1008.
    expect((await visit()).message).toContain('4008')
    await titleBecomes('not_approved')
    expect(options.pins.size).toBe(0)

    verdict = 'accept'
    const session = await visit()
    const { pairCode, server, extension } = options.asked[1]
    expect(dialogs[1]).toBe([pairCode, server.fingerprint, extension.fingerprint].join('\n'))
    const bodies = ['x'.repeat(2 ** 20), ...Array.from({ length: 20 }, (_, index) => `é日😀\x01${index}`)]
    const answers = await Promise.all(
      bodies.map((body) => session.request('fetch', { ...FETCH, method: 'POST', body })),
    )
    expect(answers.every(({ body }, index) => body === bodies[index])).toBe(true)
    await expect(session.request('fetch', { ...FETCH, url: 'https://example.org/' })).rejects.toMatchObject({
      remoteCode: 'out_of_scope',
    })
    session.close()
    await titleBecomes('closed')

    const again = await visit()
    expect((await again.request('read_dom', { origin: ORIGIN, names: ['title'] })).values).toEqual({
      title: 'Grüße',
    })
    expect([dialogs.length, options.asked.length]).toEqual([2, 2])
  },
)

test('a Worker in workerd takes the role of the server', async () => {
  const worker = await startWorker(join(import.meta.dirname, 'worker.ts'))
  onTestFinished(() => worker.dispose())
  const options = await extensionOptions()
  const session = await fp.openExtensionSession(new WebSocket(`ws://${(await worker.ready).host}`), options)
  expect((await session.closed).message).toContain(`1000 "${FETCHED.body}"`)
})

test('the example server refuses web pages, asks once, and remembers across a restart', async () => {
  const folder = testFolder()
  const options = await extensionOptions()

  for (const isFirstRun of [true, false]) {
    const child = spawn(process.execPath, ['--import', 'tsx', 'examples/fetchproxy-server.ts', folder, '0'], {
      cwd: ROOT,
    })
    onTestFinished(() => void child.kill())
    let output = ''
    child.stdout.on('data', (text) => (output += text))
    const printed = (pattern) => vi.waitUntil(() => pattern.exec(output)?.[0], 100_000)
    const url = await printed(/ws:\S+(?=\n)/)

    for (const origin of ['null', 'http://localhost:3000', 'app://x']) {
      const [error] = await once(new WebSocket(url, { origin }), 'error')
      expect(error.message).toContain('403')
    }
    const { pairing } = await fp.openExtensionSession(
      new WebSocket(url, { origin: 'chrome-extension://abc' }),
      options,
    )
    if (isFirstRun) {
      await printed(/\[y\/N\]/)
      for (const line of [pairing.pairCode, pairing.server.fingerprint, pairing.extension.fingerprint])
        expect(output).toContain(line)
      child.stdin.write('y\n')
    }
    await printed(/answered 200/)
    expect(output.includes('Pair code')).toBe(isFirstRun)
    child.kill()
    await once(child, 'exit')
  }
  expect(options.asked).toHaveLength(1)
})
