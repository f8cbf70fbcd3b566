import { createHmac } from 'node:crypto'
import { expect, test, vi } from 'vitest'
import { webHmac } from '../../src/crypto/node-web-hmac.js'

const SECRET = new Uint8Array(32).fill(7)
const importFor = (usage: KeyUsage) =>
  crypto.subtle.importKey('raw', SECRET, { name: 'HMAC', hash: 'SHA-256' }, false, [usage])
const expected = (data: Uint8Array) => createHmac('sha256', SECRET).update(data).digest('hex')
const hex = (mac: ArrayBuffer) => Buffer.from(mac).toString('hex')

test.each([1, 2, 32, 33, 34, 200])(
  'each of %i jobs signs its bytes as they were at the call',
  async (count) => {
    const key = await importFor('sign')
    const scratch = new Uint8Array(4096)
    const jobs = Array.from({ length: count }, (_, index) => {
      const data = scratch.fill(index).subarray(0, (index * 397) % 4096)
      return { wanted: expected(data), mac: webHmac(key, data) }
    })
    scratch.fill(255)
    expect((await Promise.all(jobs.map(({ mac }) => mac))).map(hex)).toEqual(jobs.map(({ wanted }) => wanted))
  },
)

test('a job that fails holds up no other', async () => {
  const [key, unfit] = [await importFor('sign'), await importFor('verify')]
  const data = Uint8Array.of(1)
  const outcomes = await Promise.allSettled([unfit, key, unfit, key].map((each) => webHmac(each, data)))
  expect(outcomes.map(({ status }) => status)).toEqual(['rejected', 'fulfilled', 'rejected', 'fulfilled'])
  expect(hex(await webHmac(key, data))).toBe(expected(data))
})

test('nor does one that stalls, or one that throws', async () => {
  const key = await importFor('sign')
  const data = Uint8Array.of(1)
  const sign = vi.spyOn(crypto.subtle, 'sign')
  sign.mockReturnValueOnce(new Promise(() => {})).mockImplementationOnce(() => {
    throw new Error('broken')
  })
  const [, ...others] = [0, 1, 2].map(() => webHmac(key, data))
  expect((await Promise.allSettled(others)).map(({ status }) => status)).toEqual(['rejected', 'fulfilled'])
  sign.mockRestore()
})
