import { build } from 'esbuild'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { acceptChannel, openChannel } from 'sealwire/websocket'
import { expect, onTestFinished, test } from 'vitest'
import { WebSocket } from 'ws'
import { chromiumPath, launchChromium } from '../../support/chromium.js'
import { nginxPath, startNginx } from '../../support/nginx.js'
import { runExample } from '../../support/run-example.js'
import { party } from '../../support/parties.js'
import { startWorker } from '../../support/workerd.js'
import { endedWith, inbox, listen, tap } from './rig.js'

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

test('a Worker and a Durable Object keep an idle channel, and drop a silent one', async () => {
  const durableObjects = { ECHO: 'Echo' }
  const worker = await startWorker(join(import.meta.dirname, 'echo-worker.ts'), { durableObjects })
  onTestFinished(() => worker.dispose())
  const origin = (await worker.ready).href.replace('http', 'ws')
  async function visit(path: string) {
    const socket = new WebSocket(origin + path)
    let isMuted = false
    tap(socket, (frame) => (isMuted ? [] : [frame]))
    const { onMessage, until } = inbox()
    const channel = openChannel(socket, { ...party('client', 'server'), peer: 'server', onMessage })
    await sleep(1200)
    await channel.send('still there?')
    await until(1)
    isMuted = true
    return (await once(socket, 'close'))[0]
  }
  expect(await Promise.all([visit(''), visit('object')])).toEqual([1013, 1013])
})

test.skipIf(!nginxPath)(
  'through nginx, a channel outlasts the read timeout, and notices a dead path',
  async () => {
    const { server, url } = await listen()
    const origin = await startNginx(`location / {
    proxy_pass ${url.replace('ws', 'http')};
    proxy_http_version 1.1;
    proxy_set_header Upgrade $http_upgrade;
    proxy_set_header Connection upgrade;
    proxy_read_timeout 1s;
  }`)
    async function connect(heartbeatMs: number) {
      const near = new WebSocket(origin.replace('http', 'ws'))
      const { onMessage, until } = inbox()
      const client = openChannel(near, {
        ...party('client', 'server'),
        peer: 'server',
        heartbeatMs,
        onMessage,
      })
      const [far] = await once(server, 'connection')
      const accepted = acceptChannel(far, { ...party('server', 'client'), heartbeatMs, onMessage })
      return { near, far, client, accepted, until }
    }
    const tooRare = await connect(60_000)
    const { near, far, client, accepted, until } = await connect(200)
    await sleep(2000)
    expect(await tooRare.client.closed).toMatchObject(endedWith('closed'))
    await client.send('still there?')
    await until(1)

    // Both connections stay open, and nginx still sees traffic, but nothing arrives.
    for (const socket of [near, far]) socket.pause()
    expect([await client.closed, await accepted.closed]).toMatchObject([
      endedWith('timeout'),
      endedWith('timeout'),
    ])
  },
)

test.skipIf(!chromiumPath)(
  'Chromium talks to ws, closes on a repeated frame with a code it may send, and answers pings without timers',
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

    const idle = await listen()
    idle.server.on('connection', (socket) => {
      const channel = acceptChannel(socket, {
        ...party('server', 'client'),
        heartbeatMs: 200,
        onMessage() {},
      })
      sleep(1200).then(() => channel.close())
    })
    expect(await page.evaluate(`echo.idle(${JSON.stringify(idle.url)})`)).toEqual({ ok: true })
  },
)

test('the example runs', async () => {
  expect(await runExample('websocket')).toBe(
    'planner asked: summarise report 7\nplanner sent 3 bytes\n{ ok: true }\n',
  )
})
