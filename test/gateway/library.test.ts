import { existsSync } from 'node:fs'
import { join } from 'node:path'
import {
  checkGateway,
  connectToGateway,
  readGatewayConfig,
  serveFetch,
  serveMcpTools,
  startGateway,
} from 'sealwire/gateway'
import { expect, onTestFinished, test, vi } from 'vitest'
import { toolCall, until } from '../mcp/support.js'
import { serverCommand, useWorkspace } from './support.js'

const { cwd, configure, read, signAs } = useWorkspace()
const command = serverCommand('v2')

test('serves a file, and closing it twice hands over one audit head', async () => {
  const onAuditHead = vi.fn()
  const config = await readGatewayConfig(configure({ audit: { file: 'library.jsonl' } }))
  const gateway = await startGateway(config, { command, onAuditHead })
  onTestFinished(gateway.close)
  const body = JSON.stringify(await signAs('alice', toolCall(1, 'count', { arguments: {} })))
  expect(await (await fetch(gateway.url, { method: 'POST', body })).text()).toContain('"intent":"RESULT"')
  await Promise.all([gateway.close(), gateway.close(), gateway.closed])
  expect(onAuditHead.mock.calls).toEqual([[{ length: 2, hash: expect.any(String) }]])
  await expect(fetch(gateway.url)).rejects.toThrow()
})

test('a signal ends a start that hangs, and what was opened is closed', async () => {
  const config = await readGatewayConfig(configure({ audit: { file: 'stopped.jsonl' } }))
  const stop = new AbortController()
  const silent = [process.execPath, '-e', 'process.stdin.resume()']
  const starting = startGateway(config, { command: silent, signal: stop.signal })
  await until(() => expect(existsSync(join(cwd, 'stopped.jsonl'))).toBe(true))
  stop.abort(new Error('enough'))
  await expect(starting).rejects.toThrow('enough')
  // The audit log's lock is free again.
  await (await startGateway(config, { command })).close()
})

test("serveFetch gives the handler the caller's address", async () => {
  const listener = await serveFetch((_, { remoteAddress }) => new Response(remoteAddress), {
    host: '127.0.0.1',
    port: 0,
  })
  onTestFinished(listener.close)
  expect(await (await fetch(listener.origin)).text()).toBe('127.0.0.1')
})

test('mistakes are refused at set-up', async () => {
  const config = await readGatewayConfig(configure())
  const caller = { id: 'alice', key: read('alice.key'), peerKey: read('gateway.pub') }
  const url = 'http://127.0.0.1/mcp'
  const mistakes: [string, () => Promise<unknown>][] = [
    ['did you mean callTimeoutMs?', () => checkGateway({ ...config, callTimeout: 5 } as any)],
    ['allowedTools must be a list', () => checkGateway({ ...config, allowedTools: 'echo' as any })],
    ['host must be', () => checkGateway({ ...config, host: '' })],
    ['readGatewayConfig', () => startGateway('gateway.json' as any, { command })],
    ['command must be', () => startGateway(config, { command: 'node server.js' as any })],
    ['did you mean onError?', () => startGateway(config, { command, onerror() {} } as any)],
    ['did you mean onError?', () => serveMcpTools({ onerror() {} } as any)],
    ['did you mean peerKey?', () => connectToGateway(url, { ...caller, peerkey: 1 } as any)],
    ['url must be', () => connectToGateway('localhost:8080', caller)],
    ["the gateway's id", () => connectToGateway(url, { ...caller, id: 'gateway' })],
    ['did you mean host?', () => serveFetch(() => new Response(), { hostname: '127.0.0.1', port: 0 } as any)],
  ]
  for (const [message, call] of mistakes) await expect(call()).rejects.toThrow(message)
})
