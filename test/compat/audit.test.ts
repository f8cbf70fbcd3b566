import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { testFolder } from '../support/folder.js'
import { KEYS, type Release, current, describeWithOld, old } from './releases.js'
import { TEXT } from './support.js'

const { privateKey, publicKey } = KEYS.ED25519
const OLD_EVENT = { type: 'response-signed', sender: TEXT, path: 'echo', responseStatus: 200 }

async function append(release: Release, path: string, event: object) {
  const log = await (await release.load('sealwire/node')).openAuditLog(path, privateKey)
  await log.log(event)
  return log.close()
}

const verify = async (release: Release, path: string, head: object) =>
  (await release.load('sealwire/node')).verifyAuditFile(path, publicKey, { head })

describeWithOld('an audit log of the old release', () => {
  test('can be shared with it while no new field is used', async () => {
    const path = join(testFolder(), 'audit.jsonl')
    for (const release of [current, old, current]) await append(release, path, OLD_EVENT)
    const head = await append(old, path, OLD_EVENT)
    for (const release of [old, current])
      expect(await verify(release, path, head)).toMatchObject({ ok: true, length: 4 })
  })

  test('is kept byte for byte when version 2 continues it, which the old release refuses', async () => {
    const path = join(testFolder(), 'audit.jsonl')
    const oldHead = await append(old, path, OLD_EVENT)
    const oldBytes = readFileSync(path)
    const head = await append(current, path, { ...OLD_EVENT, keyId: 'k1' })
    expect(readFileSync(`${path}.part-000001`)).toEqual(oldBytes)
    expect(await verify(old, `${path}.part-000001`, oldHead)).toMatchObject({ ok: true, length: 1 })
    await expect(append(old, path, OLD_EVENT)).rejects.toMatchObject({ code: 'unsupported_store' })
    for (const kept of [oldHead, head])
      expect(await verify(current, path, kept)).toMatchObject({ ok: true, length: 2 })
  })
})
