import { statSync } from 'node:fs'
import { join } from 'node:path'
import { encryptTo } from 'sealwire/encryption'
import { loadEncryptionKey } from 'sealwire/node'
import { beforeAll, expect, test } from 'vitest'
import { party } from '../support/parties.js'
import { jsonLines, workspace } from './workspace.js'

const { cwd, sealwire, read, write } = workspace()
const SIGN = 'sign --key planner.key --raw'
const VERIFY = 'verify --key planner.pub --id worker'

beforeAll(async () => {
  const lines = ['planner', 'worker', '--alg X25519 worker', '--alg X25519 --id worker next']
  for (const line of lines) expect(await sealwire(`keygen ${line}`)).toMatchObject({ code: 0 })
})

test('keygen, sign and verify keep a message secret, across a rotation', async () => {
  expect(statSync(join(cwd, 'worker.enc.key')).mode & 0o777).toBe(0o600)
  expect(read('worker.enc.pub')).not.toContain('privateKey')
  const { stdout: wire } = await sealwire(`${SIGN} --encrypt-to worker.enc.pub`, 'top secret\n')
  expect(JSON.parse(wire)).toMatchObject({ header: { recipient: 'worker' }, body: { intent: 'ENCRYPTED' } })
  const opened = await sealwire(`${VERIFY} --decrypt-key next.enc.key --decrypt-key worker.enc.key`, wire)
  expect(jsonLines(opened.stdout)).toMatchObject([{ body: { content: 'top secret' }, encrypted: 'bound' }])
  for (const flags of ['', '--decrypt-key next.enc.key'])
    expect(await sealwire(`${VERIFY} ${flags}`, wire)).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('decrypt_failed'),
    })
})

test('encryptTo takes a key as it is loaded', async () => {
  const encryption = encryptTo({ worker: await loadEncryptionKey({ file: join(cwd, 'worker.enc.pub') }) })
  const key = JSON.parse(read('planner.key'))
  const { sender } = party('planner', 'worker', { key, encryption, format: 'json' })
  const wire = await sender.sign({ recipient: 'worker', intent: 'TASK', content: 'hello' })
  expect((await sealwire(`${VERIFY} --decrypt-key worker.enc.key --raw`, `${wire}`)).stdout).toBe('hello\n')
})

test('bare keys work as an editor saves them', async () => {
  const { publicKey, privateKey } = JSON.parse(read('worker.enc.key'))
  write('bare.pub', `\ufeff${publicKey} \r\n\r\n`)
  write('bare.key', `\ufeff${privateKey}\r\n`)
  const { stdout } = await sealwire(`${SIGN} --encrypt-to bare.pub --to worker --format compact`, 'hello\n')
  expect(await sealwire(`${VERIFY} --decrypt-key bare.key --raw`, stdout)).toMatchObject({
    stdout: 'hello\n',
  })
})

test('a line for a recipient without a key is refused, and so is a plain one where encryption is required', async () => {
  const signed = await sealwire(
    'sign --key planner.key --encrypt-to worker.enc.pub',
    '{"content":"a","recipient":"b"}\n',
  )
  expect(signed).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('unknown_key') })
  const { stdout } = await sealwire(`${SIGN} --to worker`, 'hello\n')
  expect(await sealwire(`${VERIFY} --decrypt-key worker.enc.key --require-encryption`, stdout)).toMatchObject(
    {
      code: 1,
      stderr: expect.stringContaining('encryption_required'),
    },
  )
})

test.each([
  ['sign --key worker.enc.key', 'cannot sign or verify'],
  [`${SIGN} --encrypt-to worker.pub`, 'is no encryption key'],
  [`${SIGN} --encrypt-to worker.enc.pub --encrypt-to next.enc.pub`, 'two keys for one recipient'],
  [`${SIGN} --encrypt-to worker.enc.pub --to other`, 'no key of the --to recipient'],
  [`${SIGN} --intent ENCRYPTED`, '--intent must be one of'],
  [`${VERIFY} --decrypt-key worker.enc.pub`, 'only the public half'],
  [`${VERIFY} --require-encryption`, 'needs --decrypt-key'],
])('%s says what is wrong', async (line, advice) => {
  expect(await sealwire(line, 'hello\n')).toMatchObject({ code: 2, stderr: expect.stringContaining(advice) })
})
