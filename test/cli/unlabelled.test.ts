import { expect, test } from 'vitest'
import { workspace } from './workspace.js'

const { sealwire, read, write } = workspace()

test("verify takes 7h3's fixed label with a key that has no keyId", async () => {
  await sealwire('keygen planner')
  const file = JSON.parse(read('planner.pub'))
  write('bare.pub', file.publicKey)
  write('unlabelled.pub', JSON.stringify({ ...file, keyId: undefined }))
  const { stdout } = await sealwire('sign --key planner.key --key-id local-ed25519-key --raw', 'hello\n')
  const codeOf = async (key: string) => (await sealwire(`verify --from planner --key ${key}`, stdout)).code
  const keys = ['bare.pub', 'unlabelled.pub', 'planner.pub', 'bare.pub --key-id k1']
  expect(await Promise.all(keys.map(codeOf))).toEqual([0, 0, 1, 1])
})
