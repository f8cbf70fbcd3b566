import { build } from 'esbuild'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { acceptChannel, openChannel } from 'sealwire/websocket'
import { expect, onTestFinished, test } from 'vitest'
import { WebSocket } from 'ws'
import { chromiumPath, launchChromium } from '../../support/chromium.js'
import { runExample } from '../../support/run-example.js'
import { party } from '../../support/parties.js'
import { startWorker } from '../../support/workerd.js'
import { inbox, listen, tap } from './rig.js'

test('a Worker in workerd echoes more than its window, and refuses a stranger', async () => {
  const worker = await startWorker(join(import.meta.dirname, 'echo-worker.ts'))
  onTestFinished(() => worker.dispose())
  const url = (await worker.ready).href.replace('http', 'ws')
  const { received, onMessage } = inbox()
  const channel = openChannel(new WebSocket(url), { ...party('client', 'server'), peer: 'server', onMessage })
  const payloads = Array.from({ length: 300 }, (_, index) =>
    index % 2 ? `${index} é`.repeat(200) : new Uint8Array(1000).fill(index),
  )
  payloads.forEach((payload) => channel.send(payload))
  channel.close()
  expect(await channel.closed).toEqual({ ok: true })
  expect(received).toEqual(payloads)

  const socket = new WebSocket(url)
  openChannel(socket, { ...party('stranger', 'server'), peer: 'server', onMessage })
  expect((await once(socket, 'close'))[0]).toBe(1008)
})

test.skipIf(!chromiumPath)(
  'Chromium talks to ws, and closes on a repeated frame with a code it may send',
  async () => {
    const entryPoints = [join(import.meta.dirname, 'echo-page.ts')]
    const { outputFiles } = await build({ entryPoints, bundle: true, write: false, globalName: 'echo' })
    const site = createServer((_, response) => response.setHeader('content-type', 'text/html').end('<p>'))
    await once(site.listen(0, '127.0.0.1'), 'listening')
    const browser = await launchChromium()
    onTestFinished(async () => {
      await browser.close()
      site.close()
    })
    const page = await browser.newPage()
    await page.goto(`http://127.0.0.1:${(site.address() as any).port}`)
    await page.addScriptTag({ content: outputFiles[0]!.text })

    const { server, url } = await listen()
    const closeCodes: Promise<unknown[]>[] = []
    server.on('connection', (socket) => {
      const repeats = closeCodes.push(once(socket, 'close')) === 2
      if (repeats) tap(socket, (frame, index) => (index === 1 ? [frame, frame] : [frame]))
      acceptChannel(socket, {
        ...party('server', 'client'),
        // A handler that never ends keeps the server from closing first, with a code of its own.
        onMessage: (data, _, channel) => (repeats ? new Promise(() => {}) : channel.send(data)),
      })
    })
    const talk = () => page.evaluate(`echo.talk(${JSON.stringify(url)})`)
    expect(await talk()).toEqual({ received: ['héllo 🙂', [0, 255]], end: 'ok' })
    expect(await talk()).toEqual({ received: [], end: 'binding_mismatch' })
    expect((await Promise.all(closeCodes)).map(([code]) => code)).toEqual([1000, 4008])
  },
)

test('the example runs', async () => {
  expect(await runExample('websocket')).toBe(
    'planner asked: summarise report 7\nplanner sent 3 bytes\n{ ok: true }\n',
  )
})
