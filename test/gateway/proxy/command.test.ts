import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { HOST, startRedis } from '../../platform/redis-server.js'
import { runCli, startCli } from '../../support/cli.js'
import { findProgram } from '../../support/programs.js'
import { send, startUpstream, useProxies } from './support.js'

const { cwd, serviceFile, clientFile, start, sign } = useProxies()
const [curl, python, redis] = ['curl', 'python3', 'redis-server'].map(findProgram)

async function startCommand({ path }: { path: string }) {
  const child = startCli(['proxy', '--json', '--config', path])
  let errors = ''
  child.stderr.on('data', (chunk) => (errors += chunk))
  const exited = once(child, 'close')
  const stop = async () => (child.kill('SIGTERM'), (await exited)[0])
  onTestFinished(stop)
  const [line] = await Promise.race([
    once(child.stdout, 'data'),
    exited.then(() => Promise.reject(new Error(errors))),
  ])
  const events = () =>
    errors
      .split('\n')
      .slice(0, -1)
      .map((entry) => JSON.parse(entry).event)
  return { url: JSON.parse(line).url as string, child, events, stop }
}

test.skipIf(!curl || !python).each(['sealwire', 'rfc9421'])(
  'curl talks to Python through two proxies with the scheme %s',
  async (scheme) => {
    const service = spawn(python!, [join(import.meta.dirname, 'service.py')])
    onTestFinished(() => void service.kill())
    const port = Number((await once(service.stdout, 'data'))[0])
    const front = await startCommand(serviceFile(`http://127.0.0.1:${port}`))
    const { url } = await startCommand(clientFile(front.url, { scheme }))
    const options = ['-si', '--noproxy', '*', '-H', 'X-Sealwire-Sender: admin', '-d', 'two teas']
    const post = async (origin: string) =>
      (await promisify(execFile)(curl!, [...options, `${origin}/orders?a=1`])).stdout
    const answer = await post(url)
    expect(answer).toMatch(/^HTTP\/1.1 201[^]*set-cookie: a=1\r\nset-cookie: b=2/)
    expect(answer).toContain('[["shop"], "/orders?a=1", "two teas"]')
    expect(await post(front.url)).toMatch(/^HTTP\/1.1 401/)
  },
)

test('SIGHUP reloads and SIGTERM drains, and neither drops a request or forgets one', async () => {
  const upstream = await startUpstream(() => {})
  const file = serviceFile(upstream.url, { audit: { file: 'audit.jsonl' } })
  const { url, child, events, stop } = await startCommand(file)
  const headers = await sign('shop', `${url}/`)
  const open = send(url, '/', { headers })
  await expect.poll(() => upstream.open.size, { timeout: 10_000 }).toBe(1)
  for (const [index, changes] of [{ routes: 'all' }, { callers: [{ key: 'shop.pub' }] }].entries()) {
    file.rewrite(changes)
    child.kill('SIGHUP')
    await expect.poll(events, { timeout: 10_000 }).toHaveLength(index + 1)
  }
  expect(events()).toEqual(['reload_failed', 'reloaded'])
  expect((await send(url, '/', { headers: await sign('admin', `${url}/`) })).status).toBe(401)

  const exited = stop()
  await expect.poll(() => send(url, '/readyz').catch(({ code }) => code)).toBe('ECONNREFUSED')
  for (const response of upstream.open) response.end('done')
  expect([(await open).text, await exited]).toEqual(['done', 0])
  expect((await runCli(['audit', 'verify', '--key', 'orders.pub', 'audit.jsonl'], { cwd })).code).toBe(0)

  const restarted = await start(file)
  expect((await send(restarted.url, '/', { headers })).status).toBe(401)
  expect(restarted.log).toMatchObject([{ code: 'replayed' }])
})

test('--check describes the routes, and a bad file gives exit code 2', async () => {
  const routes = [
    { path: '/a', methods: ['GET'], senders: ['shop'], rateLimit: { limit: 2, windowMs: 1000 } },
  ]
  const check = (upstream: string) =>
    runCli(['proxy', '--check', '--config', serviceFile(upstream, { routes }).path])
  expect((await check('http://127.0.0.1:3000')).stdout).toContain('/a: GET for shop, 2 times in 1000 ms each')
  expect(await check('3000')).toMatchObject({ code: 2, stderr: expect.stringContaining('upstream: must be') })
})

test.skipIf(!redis)('a fleet on Redis accepts a request once, and none while Redis is away', async () => {
  const server = await startRedis()
  onTestFinished(() => server.stop())
  const upstream = await startUpstream()
  const file = serviceFile(upstream.url, { replayStore: `redis://${HOST}:${server.port}` })
  const fleet = [await start(file), await start(file)]
  const [{ url }] = fleet
  const headers = await sign('shop', `${url}/`)
  const answers = await Promise.all(fleet.map((proxy) => send(proxy.url, '/', { headers })))
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 401])

  await server.kill()
  await expect.poll(async () => (await send(url, '/readyz')).text).toBe('not ready: replayStore\n')
  expect((await send(url, '/', { headers: await sign('shop', `${url}/`) })).status).toBe(503)
  expect(upstream.seen).toHaveLength(1)
})
