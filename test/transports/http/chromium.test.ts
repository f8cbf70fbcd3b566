import { build } from 'esbuild'
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { chromiumPath, launchChromium } from '../../support/chromium.js'
import { findProgram } from '../../support/programs.js'
import { type Route, SERVERS, openResponse } from './servers.js'
import { api, listen } from './support.js'

const node24 = findProgram('node24')

describe.skipIf(!chromiumPath)('the signed fetch in Chromium', () => {
  let browser: Awaited<ReturnType<typeof launchChromium>>
  let script: string
  beforeAll(async () => {
    const entryPoints = [join(import.meta.dirname, 'page.ts')]
    script = (await build({ entryPoints, bundle: true, write: false })).outputFiles[0]!.text
    browser = await launchChromium()
  })
  afterAll(() => browser?.close())

  async function open(origin: string) {
    const page = await browser.newPage()
    await page.goto(origin)
    await page.addScriptTag({ content: script })
    return page
  }

  async function serve(route: Route) {
    const signed = SERVERS['node:http']!(api(), route)
    return open(
      await listen((request: any, response: any) =>
        request.url === '/'
          ? response.setHeader('content-type', 'text/html').end('<p>')
          : signed(request, response),
      ),
    )
  }

  test('reads a stream as it is written, and fails when it is cut', async () => {
    const stream = openResponse()
    stream.write('one')
    const page = await serve(() => stream.response)
    await page.evaluate(`signedFetch('/feed').then(({ body }) => void (reader = body.getReader()))`)
    const next = () =>
      page.evaluate(
        'reader.read().then(({ value }) => new TextDecoder().decode(value), (error) => error.code)',
      )
    expect(await next()).toBe('one')
    stream.write('two')
    expect(await next()).toBe('two')
    stream.fail()
    expect(await next()).toBe('truncated')
  })

  test('fetches twice what a handler marked as cacheable', async () => {
    let count = 0
    const page = await serve(
      () => new Response(String(++count), { headers: { 'cache-control': 'max-age=60', etag: '"1"' } }),
    )
    const get = () => page.evaluate(`signedFetch('/count').then((response) => response.text())`)
    expect([await get(), await get()]).toEqual(['1', '2'])
  })

  test('a handler hears of zstd only if its runtime can undo it', async () => {
    const page = await serve(({ headers }) => new Response(headers.get('accept-encoding')))
    const accepted: string = await page.evaluate(
      `signedFetch('/codings').then((response) => response.text())`,
    )
    expect(accepted).toContain('gzip')
    if (!('createZstdDecompress' in process.getBuiltinModule('node:zlib')))
      expect(accepted).not.toContain('zstd')
  })

  test.skipIf(!node24)('works where a handler or a proxy uses zstd', async () => {
    const child = fork(new URL('zstd-server.ts', import.meta.url), {
      execPath: node24!,
      execArgv: ['--import', 'tsx'],
    })
    onTestFinished(() => void child.kill())
    const page = await open(`http://127.0.0.1:${(await once(child, 'message'))[0]}`)
    const get = (path: string) =>
      page.evaluate(
        `signedFetch('${path}').then(async (response) => [response.headers.get('content-encoding'), (await response.text()).length])`,
      )
    expect(await get('/proxy')).toEqual(['zstd', 8])
    expect(await get('/proxy-large')).toEqual(['zstd', 800_000])
    expect(await get('/handler')).toEqual(['zstd', 8])
    expect(await get('/handler-slow')).toEqual([null, 8])
  })
})
