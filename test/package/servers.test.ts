// The commands that run on bundled packages, each doing real work from the installed tarball.
import { Client } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { expect, inject, onTestFinished, test } from 'vitest'
import { HOST, startRedis } from '../platform/redis-server.js'
import { ROOT, findProgram, freePort } from '../support/programs.js'
import { run } from './run.js'

const { consumer, lightConsumer } = inject('packed')

const MCP_SERVER = [process.execPath, join(ROOT, 'test/mcp/fixtures/server.mjs'), 'v2']

/** The command that `project` has installed, working in a new folder. */
function installedCommand(project: string) {
  const cwd = mkdtempSync(join(project, 'use-'))
  const command = join(project, 'node_modules/.bin/sealwire')
  return {
    cwd,
    run: (args: string[], env?: object) => run(cwd, command, args, env),

    /** Starts a server, and waits for its first line. */
    async serve(args: string[]) {
      const child = spawn(command, args, { cwd, stdio: ['ignore', 'pipe', 'inherit'] })
      const closed = once(child, 'close')
      onTestFinished(async () => void (child.kill() && (await closed)))
      for await (const line of createInterface(child.stdout)) return line
      throw new Error(`sealwire ${args[0]} ended before it was listening`)
    },

    async mcpClient(args: string[]) {
      const client = new Client({ name: 'test', version: '1.0.0' })
      onTestFinished(() => client.close())
      await client.connect(new StdioClientTransport({ command, args, cwd }))
      return client
    },
  }
}

async function expectCallThroughGateway(project: string, settings: object) {
  const sealwire = installedCommand(project)
  for (const name of ['gateway', 'planner']) await sealwire.run(['keygen', name])
  const config = { key: 'gateway.key', callers: [{ key: 'planner.pub' }], allowedTools: ['echo'], port: 0 }
  writeFileSync(join(sealwire.cwd, 'gateway.json'), JSON.stringify({ ...config, ...settings }))
  const { url } = JSON.parse(
    await sealwire.serve(['gateway', '--config', 'gateway.json', '--json', '--', ...MCP_SERVER]),
  )
  const client = await sealwire.mcpClient([
    'connect',
    '--key',
    'planner.key',
    '--peer-key',
    'gateway.pub',
    url,
  ])
  const { content } = await client.callTool({ name: 'echo', arguments: { text: 'report 7' } })
  expect(content).toEqual([{ type: 'text', text: 'report 7' }])
}

test('connect reaches a gateway that has SQLite and an audit log', () =>
  expectCallThroughGateway(consumer, { audit: { file: 'audit.jsonl' } }))

test.skipIf(!findProgram('redis-server'))(
  'without optional dependencies, connect reaches a gateway that has Redis',
  async () => {
    const redis = await startRedis()
    onTestFinished(() => redis.stop())
    await expectCallThroughGateway(lightConsumer, { replayStore: `redis://${HOST}:${redis.port}` })
    expect(await redis.admin.dbsize()).toBeGreaterThan(1)
  },
)

test('without optional dependencies, mcp lists, runs and checks the input of its tools', async () => {
  const client = await installedCommand(lightConsumer).mcpClient(['mcp'])
  const { tools } = await client.listTools()
  expect(tools.find(({ name }) => name === 'aip_sign')?.inputSchema.required).toContain('content')
  const call = (input: Record<string, string>) =>
    client.callTool({ name: 'aip_wrap_mcp_server', arguments: input })
  expect(await call({ serverAgentId: 'worker' })).toEqual({
    content: [{ type: 'text', text: expect.stringContaining("from '@modelcontextprotocol/server'") }],
  })
  expect(await call({})).toMatchObject({ isError: true })
})

test('without optional dependencies, the conformance vectors pass', async () => {
  await installedCommand(lightConsumer).run(['conformance'])
})

test('vault serve keeps a value for the vault commands', async () => {
  const sealwire = installedCommand(consumer)
  const port = String(await freePort())
  await sealwire.serve(['vault', 'serve', '--port', port, '--db', 'vault.db'])
  const home = { SEALWIRE_VAULT_HOME: join(sealwire.cwd, 'home') }
  const address = await sealwire.run(['vault', 'create', '--server', `http://${HOST}:${port}`], home)
  const env = { ...home, SEALWIRE_VAULT_REPO: address.trim() }
  writeFileSync(join(sealwire.cwd, 'token.txt'), 'report 7')
  await sealwire.run(['vault', 'set', 'TOKEN', '--file', 'token.txt'], env)
  expect(await sealwire.run(['vault', 'get', 'TOKEN'], env)).toContain('report 7')
})
