import { expect, onTestFinished, test } from 'vitest'
import { ServerProcess } from '../../src/gateway/mcp/server-process.js'

// Leaves a child that holds its standard output, says which, and exits.
const SERVER = `
  const child = require('child_process').spawn(process.execPath, ['-e', 'setTimeout(() => {}, 60000)'], { stdio: 'inherit' })
  child.unref()
  console.log(JSON.stringify({ jsonrpc: '2.0', method: 'child', params: { pid: child.pid } }))`

// This fails if the SDK renames `_process`, the private field that ServerProcess reads.
test('a dead server is noticed even while its child holds the pipe', { timeout: 20_000 }, async () => {
  const server = new ServerProcess([process.execPath, '-e', SERVER], [])
  const told = new Promise<any>((resolve) => (server.onmessage = resolve))
  const closed = new Promise<void>((resolve) => (server.onclose = resolve))
  await server.start()
  const { pid } = (await told).params
  onTestFinished(() => void process.kill(pid))
  expect(Reflect.get(server, '_process')?.pid ?? null).toBe(server.pid)
  await closed
  expect(process.kill(pid, 0)).toBe(true)
})
