import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { delimiter, join } from 'node:path'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import { expect, onTestFinished, test, vi } from 'vitest'
import { CLI, runCli } from '../support/cli.js'
import { testFolder } from '../support/folder.js'
import { ROOT, findProgram, freePort, freePortPair, writeLauncher } from '../support/programs.js'

/** Runs `init`, and gives a function that types each command that it printed into a shell. */
async function init(...args: string[]) {
  const [cwd, bin] = [join(testFolder(), "a user's $files"), testFolder()]
  mkdirSync(cwd)
  writeLauncher(join(bin, 'sealwire'), CLI)
  const { code, stdout } = await runCli(['init', ...args], { cwd })
  expect(code).toBe(0)
  const steps = stdout.match(/(?<=^ {2}).*/gm)!
  function type(index: number, where = cwd) {
    const env = { ...process.env, PATH: bin + delimiter + process.env.PATH }
    const child = spawn('sh', ['-c', `exec ${steps[index]}`], { cwd: where, env })
    const closed = once(child, 'close')
    onTestFinished(async () => void (child.kill(), await closed))
    return child
  }
  return { cwd, type }
}

test("init gateway's commands carry a tool call", async () => {
  const { cwd, type } = await init('gateway', '--port', `${await freePort()}`, '--tool', 'echo')
  symlinkSync(
    join(ROOT, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js'),
    join(cwd, 'server.js'),
  )
  await once(type(0).stdout, 'data')
  // An MCP client starts its servers in a folder of its own choice.
  const client = type(1, testFolder())
  const lines = createInterface(client.stdout)[Symbol.asyncIterator]()
  async function call(id: number, method: string, params: object) {
    client.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`)
    for (;;) {
      const message = JSON.parse((await lines.next()).value)
      if (message.id === id) return message
    }
  }
  const clientInfo = { name: 'test', version: '1' }
  await call(1, 'initialize', { protocolVersion: '2025-11-25', capabilities: {}, clientInfo })
  expect((await call(2, 'tools/list', {})).result.tools).toMatchObject([{ name: 'echo' }])
  const { result } = await call(3, 'tools/call', { name: 'echo', arguments: { message: 'hi' } })
  expect(result.content[0].text).toContain('hi')
})

test.skipIf(!findProgram('curl'))(
  "init proxy's commands reach the service, which learns who called",
  async () => {
    const service = createServer(({ headers }, response) => response.end(headers['x-sealwire-sender']))
    await once(service.listen(0, '127.0.0.1'), 'listening')
    onTestFinished(() => void service.close())
    const upstream = `http://127.0.0.1:${(service.address() as AddressInfo).port}`
    const { type } = await init(
      'proxy',
      '--upstream',
      upstream,
      '--caller',
      'shop',
      '--port',
      `${await vi.waitFor(freePortPair)}`,
    )
    await Promise.all([0, 1].map((step) => once(type(step).stdout, 'data')))
    expect(await text(type(2).stdout)).toBe('shop')
  },
)

test.each([
  ['gateway', 'exists'],
  ['proxy --caller agent', 'exists'],
  ['gateway --id a;b', 'letters, digits'],
  ['gateway --id ../a', 'letters, digits'],
  ['gateway --id Agent', 'must differ'],
  ['proxy --upstream localhost:3000', 'must be like'],
  ['proxy --upstream http://127.0.0.1:3000/api', 'no path'],
  ['proxy --upstream http://localhost:8080', 'another --port'],
])('init %s writes nothing', async (line, message) => {
  const cwd = testFolder()
  writeFileSync(join(cwd, 'agent.pub'), 'mine')
  const { code, stderr } = await runCli(['init', ...line.split(' ')], { cwd })
  expect([code, readdirSync(cwd)]).toEqual([2, ['agent.pub']])
  expect(stderr).toContain(message)
})
