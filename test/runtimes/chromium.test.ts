import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Browser } from 'playwright-core'
import { preview } from 'vite'
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { run, tool } from '../package/run.js'
import { chromiumPath, launchChromium } from '../support/chromium.js'
import { expectedReport, stage, startEcho } from './rig.js'

describe.skipIf(!chromiumPath)('a page that Vite builds with no configuration', () => {
  let root: string
  let browser: Browser

  beforeAll(async () => {
    root = await stage('page')
    writeFileSync(join(root, 'index.html'), '<!doctype html><script type="module" src="./main.js"></script>')
    await run(root, tool('vite'), ['build'], { NODE_ENV: 'production' })
    browser = await launchChromium()
    return () => browser.close()
  })

  async function visit(policy?: string, query = '') {
    const headers = policy ? { 'content-security-policy': policy } : {}
    const server = await preview({
      root,
      configFile: false,
      preview: { host: '127.0.0.1', port: 0, headers },
    })
    onTestFinished(() => server.close())
    const page = await browser.newPage()
    await page.goto(`${server.resolvedUrls!.local[0]}?echo=${await startEcho()}${query}`)
    return JSON.parse((await page.textContent('output', { timeout: 100_000 }))!)
  }

  test('passes the suite on WebAssembly', async () => {
    expect(await visit()).toEqual({ ...expectedReport('wasm'), refusedCompiles: 0 })
  })

  test("needs only 'wasm-unsafe-eval' of a Content Security Policy", async () => {
    expect(await visit("script-src 'self' 'wasm-unsafe-eval'")).toEqual({
      ...expectedReport('wasm'),
      refusedCompiles: 0,
    })
  })

  test('falls back under a policy that forbids WebAssembly, after one try', async () => {
    expect(await visit("script-src 'self'")).toEqual({ ...expectedReport('pure'), refusedCompiles: 1 })
  })

  test("tries no compile after useBackend('pure')", async () => {
    expect(await visit("script-src 'self'", '&pure')).toEqual({
      ...expectedReport('pure'),
      refusedCompiles: 0,
    })
  })
})
