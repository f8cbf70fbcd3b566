import { execFileSync } from 'node:child_process'
import { readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { runCli } from '../../support/cli.js'
import { testFolder } from '../../support/folder.js'
import { findProgram, freePort } from '../../support/programs.js'
import { owner, person } from './people.js'
import { listen, rawKeys, serveCommand, startVault } from './support.js'

const openssl = findProgram('openssl')

test("a team's day", async () => {
  const server = await serveCommand(join(testFolder(), 'vault.db'))
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/)
  const env: Record<string, string> = {}
  const [alice, bob] = [person(env), person(env)]
  env.SEALWIRE_VAULT_REPO = await alice.say(['create', '--server', server.url])
  await alice.say(['set', 'API_KEY'], 'first secret\n')
  const { memberId, inviteRequest } = JSON.parse(
    await bob.say(['identity', '--server', server.url, '--json']),
  )
  expect(await bob.say(['join', await alice.say(['invite', inviteRequest])])).toBe(env.SEALWIRE_VAULT_REPO)
  expect(await bob.say(['get', 'API_KEY'])).toBe('first secret')
  expect((await alice.say(['members'])).split('\n')[1]).toBe(memberId)
  expect(await bob.say(['rotate'])).toBe('Key epoch 1, 2 on the roster')
  expect(await alice.say(['remove', memberId])).toBe('Key epoch 2, 1 on the roster')
  expect(await bob.run(['get'])).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('forbidden'),
  })

  expect(statSync(alice.home).mode & 0o777).toBe(0o700)
  for (const name of readdirSync(alice.home)) {
    expect(statSync(join(alice.home, name)).mode & 0o777).toBe(0o600)
    expect(readFileSync(join(alice.home, name)).includes('first secret')).toBe(false)
  }
  server.child.kill('SIGTERM')
  expect(await server.closed).toEqual([0, null])
})

test('values come from standard input, files and variables, as people save them', async () => {
  const { alice } = await owner({ FROM_ENV: 'env secret' })
  const file = join(testFolder(), 'key.pem')
  writeFileSync(file, '\ufeffline one\r\nline two\r\n\r\n')
  await Promise.all([
    alice.say(['set', 'FILE', '--file', file]),
    alice.say(['set', 'ENV', '--env', 'FROM_ENV']),
    alice.say(['set', '__proto__', '--raw'], ' exact\r\n'),
  ])
  await alice.say(['unset', 'ENV'])
  const [all, names, exact] = await Promise.all([
    alice.say(['get']),
    alice.say(['list']),
    alice.run(['get', '--raw', '__proto__']),
  ])
  expect(JSON.parse(all).FILE).toBe('line one\nline two')
  expect([names, exact.stdout]).toEqual(['FILE\n__proto__', ' exact\r\n'])
})

test('wrong uses change nothing, and repeat no secret', async () => {
  const { host, alice } = await owner()
  const cases: [string[], number, RegExp, (string | Uint8Array)?][] = [
    [['set', 'NAME', 'hunter2'], 2, /Too many arguments/],
    [['set', 'NAME=hunter2'], 2, /never taken from arguments/, 'value'],
    [['set', 'NAME', '--file', 'hunter2'], 2, /read the file: no such file/],
    [['get', 'NAME=hunter2'], 1, /Nothing is stored under NAME=/],
    [['run', '--', 'curl -u me:hunter2'], 127, /without quotes/],
    [['set', 'NAME'], 2, /empty/, '\n'],
    [['set', 'NAME'], 2, /UTF-8/, Buffer.from('\ufeffhunter2', 'utf16le')],
    [['get', 'constructor'], 1, /Nothing is stored/],
    [['invite', 'hunter2'], 2, /invite request/],
    [['identity', '--server', 'http://vault.invalid'], 2, /must use https/],
  ]
  for (const [args, code, message, input] of cases) {
    const result = await alice.run(args, input)
    expect(result).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(message) })
    expect(result.stderr).not.toContain('hunter2')
  }
  expect(host.storage.readRepo('team', false)).toMatchObject({ revision: 1 })
})

test('a rollback is refused in a later run, until the host is trusted anew', async () => {
  const { host, env, alice } = await owner()
  const old = host.storage.readRepo('team', true) as any
  await alice.say(['set', 'NAME'], 'value')
  host.storage.replaceRepo('team', old.revision + 1, old)
  expect(await alice.run(['get'])).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('rollback'),
  })
  await alice.say(['join', '--trust-host', env.SEALWIRE_VAULT_REPO])
  expect(await alice.say(['get'])).toBe('{}')
})

test('each host gets one identity of its own, which is never replaced', async () => {
  const alice = person()
  const ask = (server: string) => ['identity', '--server', server]
  const [first, again, other] = await Promise.all(
    ['https://a.invalid', 'https://a.invalid', 'https://b.invalid'].map((url) => alice.say(ask(url))),
  )
  expect([again === first, other === first]).toEqual([true, false])
  const path = join(alice.home, 'a.invalid.identity.json')
  const newer = readFileSync(path, 'utf8').replace('"v": 1', '"v": 2')
  writeFileSync(path, newer)
  expect(await alice.run(ask('https://a.invalid'))).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/identity.json: .*version 2/),
  })
  expect(readFileSync(path, 'utf8')).toBe(newer)
})

test.skipIf(!openssl)('serve speaks TLS, and lets only named members create', async () => {
  const files = testFolder()
  const [cert, key] = [join(files, 'cert.pem'), join(files, 'key.pem')]
  const request = 'req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1'
  execFileSync(openssl!, [...request.split(' '), '-out', cert, '-keyout', key], { stdio: 'ignore' })
  const { url } = await serveCommand(
    join(files, 'vault.db'),
    '--tls-cert',
    cert,
    '--tls-key',
    key,
    '--creator',
    rawKeys().id,
  )
  expect(url).toMatch(/^https:/)
  expect(await person({ NODE_EXTRA_CA_CERTS: cert }).run(['create', '--server', url])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('policy_denied'),
  })
  expect((await person().run(['create', '--server', url])).stderr).toMatch(/SELF_SIGNED/)
})

test("serve limits logins by the proxy's own entry in its header, and says when its port is taken", async () => {
  const database = join(testFolder(), 'vault.db')
  const { url } = await serveCommand(database, '--address-header', 'x-forwarded-for')
  const ask = async (chain: string) => {
    const response = await fetch(`${url}/api/auth/keypair/challenge`, {
      method: 'POST',
      body: '{}',
      headers: { 'x-forwarded-for': chain },
    })
    return ((await response.json()) as any).code
  }
  for (let count = 0; count < 300; count++) await ask(`claimed-${count}, one`)
  expect([await ask('one'), await ask('one, two')]).toEqual(['quota_exceeded', 'bad_request'])
  const second = await runCli(['vault', 'serve', '--db', database, '--port', new URL(url).port])
  expect(second).toMatchObject({ code: 2, stderr: expect.stringMatching(/already in use.*--port/s) })
})

test('a server that is down gets advice', async () => {
  const { code, stderr } = await person().run(['create', '--server', `http://127.0.0.1:${await freePort()}`])
  expect([code, stderr]).toEqual([1, expect.stringMatching(/ECONNREFUSED.*is running/s)])
})

test("a scheme other than the saved identity's is refused, not ignored", async () => {
  const alice = person()
  const url = await listen(startVault().server.fetch)
  await alice.say(['identity', '--server', url.replace('http:', 'https:')])
  expect(await alice.run(['create', '--server', url])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/identity\.json is for https:/),
  })
})
