import { build } from 'esbuild'
import { once } from 'node:events'
import { mkdtempSync } from 'node:fs'
import { join } from 'node:path'
import { acceptChannel } from 'sealwire/websocket'
import { inject, onTestFinished } from 'vitest'
import { WebSocketServer } from 'ws'
import { party } from '../support/parties.js'
import { ANSWERS } from './answers.js'

/** Node 20 has the standard WebSocket only behind this flag. */
export const NODE_FLAGS = ['--experimental-websocket']

/**
 * Puts hosts/<name>.ts in a new folder of the consumer, as main.js. Its imports of `sealwire` stay as they are,
 * for the runtime or bundler under test to resolve.
 */
export async function stage(name: string) {
  const folder = mkdtempSync(join(inject('packed').consumer, `${name}-`))
  await build({
    entryPoints: [join(import.meta.dirname, `hosts/${name}.ts`)],
    outfile: join(folder, 'main.js'),
    bundle: true,
    packages: 'external',
    format: 'esm',
  })
  return folder
}

/** The other end of the suite's WebSocket channel, until the test ends. */
export async function startEcho() {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  server.on('connection', (socket) =>
    acceptChannel(socket, {
      ...party('worker', 'planner'),
      onMessage: (data, _, channel) => channel.send(data),
    }),
  )
  onTestFinished(() => server.close())
  await once(server, 'listening')
  return `ws://127.0.0.1:${(server.address() as any).port}`
}

export const expectedReport = (backend: string, without: string[] = []) => ({
  backend,
  answers: Object.fromEntries(Object.entries(ANSWERS).filter(([entry]) => !without.includes(entry))),
})
