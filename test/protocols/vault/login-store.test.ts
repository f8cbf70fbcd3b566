import { expect, test } from 'vitest'
import { loginStoreOn } from '../../../src/protocols/vault/server/login-store.js'

function failingStore() {
  const fail = () => Promise.reject(new Error('disk full'))
  const storage: any = { addGrant: fail, takeNonce: () => undefined, findToken: () => undefined }
  return loginStoreOn(
    storage,
    () => 0,
    () => {},
  )
}

test('a nonce in memory is taken once, and is no token', async () => {
  const store = failingStore()
  const grant = { memberId: 'a', expiresAt: 100 }
  await store.addGrant('nonce', 'hash', grant, 0, 10)
  expect(await store.findToken('hash')).toBeUndefined()
  expect(await Promise.all([store.takeNonce('hash'), store.takeNonce('hash')])).toEqual([grant, undefined])
})

test('memory holds no more than the capacity, and makes room as logins expire', async () => {
  const store = failingStore()
  const add = (hash: string, nowMs: number) =>
    store.addGrant('token', hash, { memberId: 'a', expiresAt: nowMs + 100 }, nowMs, 2)
  expect([await add('1', 0), await add('2', 50), await add('3', 99), await add('4', 100)]).toEqual([
    true,
    true,
    false,
    true,
  ])
})
