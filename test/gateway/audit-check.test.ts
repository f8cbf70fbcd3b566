// A check comes just before a restart, so it must refuse each audit log that the start would.
import { appendFileSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { checkGateway, checkProxy, readGatewayConfig, startGateway, startProxy } from 'sealwire/gateway'
import { createKeyFiles, loadSigningKey, openAuditLog } from 'sealwire/node'
import { describe, expect, onTestFinished, test } from 'vitest'
import { useProxies } from './proxy/support.js'
import { serverCommand, useWorkspace } from './support.js'

const gateways = useWorkspace()
const proxies = useProxies()
const proxyFile = (settings) => proxies.serviceFile('http://127.0.0.1:3000', settings).path
const gatewayConfig = (settings) => readGatewayConfig(gateways.configure(settings))

async function writeLogIn(cwd: string, file: string, owner: string) {
  const key: any = await loadSigningKey({ file: join(cwd, `${owner}.key`) })
  const log = await openAuditLog(join(cwd, file), key.privateKey)
  await log.log({ type: 'verify-ok', sender: 'someone' })
  await log.close()
  return join(cwd, file)
}

describe.each([
  {
    name: 'gateway',
    cwd: gateways.cwd,
    check: async (settings) => checkGateway(await gatewayConfig(settings)),
    start: async (settings) => startGateway(await gatewayConfig(settings), { command: serverCommand('v2') }),
  },
  {
    name: 'orders',
    cwd: proxies.cwd,
    check: (settings) => checkProxy(proxyFile(settings)),
    start: (settings) => startProxy(proxyFile(settings)),
  },
])('a check of $name', ({ name, cwd, check, start }) => {
  const writeLog = (file: string, owner = name) => writeLogIn(cwd, file, owner)

  test.each<[string, string, (file: string) => Promise<unknown>]>([
    [
      'another key wrote',
      'set audit.key to the old key',
      async (file) => {
        await createKeyFiles(join(cwd, 'former'))
        await writeLog(file, 'former')
      },
    ],
    ['is damaged', 'does not end with', async (file) => appendFileSync(await writeLog(file), 'text\n')],
    [
      'lacks its newest file',
      'is missing or empty',
      async (file) => renameSync(await writeLog(file), join(cwd, `${file}.part-000001`)),
    ],
    ['is a folder', 'Cannot open', async (file) => mkdirSync(join(cwd, file))],
  ])('refuses a log that %s, as a start does', async (problem, advice, prepare) => {
    const audit = { file: `${problem}.jsonl` }
    await prepare(audit.file)
    await expect(check({ audit })).rejects.toThrow(advice)
    await expect(start({ audit })).rejects.toThrow(advice)
  })

  test('refuses an audit key that is missing or a shared secret', async () => {
    await createKeyFiles(join(cwd, 'secret'), { alg: 'HS256' })
    await expect(check({ audit: { file: 'a.jsonl', key: 'secret.key' } })).rejects.toThrow('needs an Ed25519')
    await expect(check({ audit: { file: 'a.jsonl', key: 'absent.key' } })).rejects.toThrow('absent.key')
  })

  test.each([
    ['audit log', (file) => ({ audit: { file } })],
    ['replay store', (file) => ({ replayStore: file })],
  ])('warns if it could not write the %s', async (_, settingsFor) => {
    writeFileSync(join(cwd, 'no-folder'), '')
    const warning = expect.stringMatching(/^This user cannot write .*no-folder.*ENOTDIR/)
    expect((await check(settingsFor('no-folder/a'))).warnings).toContainEqual(warning)
    await expect(start(settingsFor('no-folder/a'))).rejects.toThrow()
    expect(String((await check(settingsFor('a'))).warnings)).not.toContain('cannot write')
  })

  test('creates no log, and leaves one alone that is half way through a write', async () => {
    await check({ audit: { file: 'new.jsonl' } })
    expect(existsSync(join(cwd, 'new.jsonl'))).toBe(false)

    const audit = { file: 'in-use.jsonl' }
    const path = await writeLog(audit.file)
    onTestFinished((await start({ audit })).close)
    appendFileSync(path, '{"id":"audit-')
    const before = readFileSync(path, 'utf8')
    await check({ audit })
    expect(readFileSync(path, 'utf8')).toBe(before)
  })
})

test("a gateway's check finds the log's key among previousKeys", async () => {
  const { cwd } = gateways
  await createKeyFiles(join(cwd, 'next'), { id: 'gateway', keyId: 'next' })
  await writeLogIn(cwd, 'rotated.jsonl', 'gateway')
  const settings = { key: 'next.key', audit: { file: 'rotated.jsonl' } }
  await checkGateway(await gatewayConfig({ ...settings, previousKeys: ['gateway.key'] }))
  await expect(checkGateway(await gatewayConfig(settings))).rejects.toThrow('set audit.key')
})
