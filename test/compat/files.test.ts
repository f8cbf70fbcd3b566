// Files and other text that the old release stored. The gateway's and the vault's are tested with their commands.
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { testFolder } from '../support/folder.js'
import { ALGORITHMS, KEYS, type Release, current, describeWithOld, old } from './releases.js'
import { TASK, TEXT, openFetchproxy, verdict } from './support.js'

const throughJson = (value: unknown) => JSON.parse(JSON.stringify(value))

describeWithOld('stored by the old release', () => {
  test.each(ALGORITHMS)('%s key files, in the command and in code', async (alg) => {
    const cwd = testFolder()
    await old.run(cwd, ['keygen', 'client', '--alg', alg])
    const trusted = alg === 'HS256' ? 'client.key' : 'client.pub'
    const sign = (release: Release) => release.run(cwd, ['sign', '--key', 'client.key'], JSON.stringify(TASK))
    const verify = (release: Release, wire: string) =>
      release.run(cwd, ['verify', '--key', trusted, '--id', 'server', '--raw'], wire)
    const signed = await sign(old)
    expect(await verify(current, signed)).toBe(TEXT)
    expect(await verify(old, await sign(current))).toBe(TEXT)

    const [key, entry] = ['client.key', trusted].map((name) =>
      JSON.parse(readFileSync(join(cwd, name), 'utf8')),
    )
    const { sender } = await current.party('client', 'server', alg, { key })
    const { receiver } = await current.party('server', 'client', alg, {}, { keys: [entry] })
    for (const wire of [signed, await sender.sign(TASK)])
      expect(verdict(await receiver.receive(wire))).toBe('accepted')
  })

  test("a keyring's records", async () => {
    const keyring = (await old.load('sealwire/keys')).createKeyring([{ sender: 'other', ...KEYS.HS256 }])
    await keyring.rotate('client')
    await keyring.rotate('client')
    await keyring.revoke('other', 'k1')
    const records = throughJson(keyring.records())
    expect(records).toHaveLength(3)
    expect((await current.load('sealwire/keys')).createKeyring(records).records()).toMatchObject(records)
  })

  test('a dictionary file', async () => {
    const cwd = testFolder()
    const contents = Array.from({ length: 50 }, (_, index) => `summarise the quarterly report ${index}`)
    const samples = contents.map((content) => JSON.stringify({ content })).join('\n')
    await old.run(cwd, ['dictionary', 'train', '--out', 'calls.dict'], samples)
    const { entries } = JSON.parse(readFileSync(join(cwd, 'calls.dict'), 'utf8'))
    const { createDictionary } = await old.load('sealwire/frame')
    const dictionary = createDictionary(entries.map((entry: string) => Buffer.from(entry, 'base64url')))
    const { sender } = await old.party('client', 'server', 'ED25519', { dictionary })
    const batch = await sender.signBatch(contents.map((content) => ({ intent: 'TASK', content })))

    writeFileSync(join(cwd, 'key'), KEYS.ED25519.publicKey)
    const verify = ['verify', '--key', 'key', '--from', 'client', '--raw']
    expect(await current.run(cwd, [...verify, '--dictionary', 'calls.dict'], batch)).toBe(contents.join('\n'))
    await expect(current.run(cwd, verify, batch)).rejects.toThrow('dictionary_mismatch')
  })

  test('an audit log', async () => {
    const [path, { privateKey, publicKey }] = [join(testFolder(), 'audit.jsonl'), KEYS.ED25519]
    const details = {
      path: '/a',
      method: 'm',
      envelopeId: 'e',
      failReason: 'f',
      upstream: 'u',
      responseStatus: 1,
    }
    const before = await (await old.load('sealwire/node')).openAuditLog(path, privateKey)
    const entries = []
    for (const type of ['verify-ok', 'verify-fail', 'rate-limited', 'sender-denied', 'response-signed'])
      entries.push(await before.log({ type }), await before.log({ type, sender: TEXT, ...details }))
    const head = await before.close()

    const { openAuditLog, queryAuditFile, verifyAuditFile } = await current.load('sealwire/node')
    const after = await openAuditLog(path, privateKey)
    entries.push(await after.log({ type: 'verify-ok' }))
    await after.close()
    expect(await queryAuditFile(path)).toEqual(entries)
    expect(await verifyAuditFile(path, publicKey, { head })).toMatchObject({ ok: true, length: 11 })
  })

  test('fetchproxy identities and pins, so that nobody is asked to pair again', async () => {
    const { generateIdentity } = await old.load('sealwire/fetchproxy')
    const side = async () => ({
      identity: throughJson(await generateIdentity()),
      pins: new Map(),
      approve: () => true,
    })
    const sides: [any, any] = [await side(), await side()]
    await (await openFetchproxy(old, old, sides)).echo('')
    for (const paired of sides) paired.approve = () => false
    expect(await (await openFetchproxy(current, current, sides)).echo(TEXT)).toBe(TEXT)
  })

  test('the conformance vectors', async () => {
    const args = ['conformance', '--json', '--vectors', join(old.root, 'conformance/vectors')]
    const { passed } = JSON.parse(await old.run(old.root, args))
    expect(passed).toBeGreaterThan(100)
    expect(JSON.parse(await current.run(old.root, args))).toMatchObject({ passed, failed: 0 })
  })
})
