import fc from 'fast-check'
import { SealwireError } from 'sealwire'
import * as vault from 'sealwire/vault'
import { expect, test } from 'vitest'
import { decodeInvitation } from '../../../src/protocols/vault/invitation.js'
import { noise, rawKeys } from './support.js'

const token = (json: string) => Buffer.from(json).toString('base64url')
const keys = { ed25519PublicKey: rawKeys().id, x25519PublicKey: noise(32) }

test('readers take any key order, white space and null hints', () => {
  const json = '{ "repoId": "id",\n "keyEpoch": null, "host": "[::1]:8787", "v": 1 }'
  expect(vault.decodeRepoLocator(token(json))).toEqual({
    v: 1,
    host: '[::1]:8787',
    repoId: 'id',
    keyEpoch: null,
  })
})

test('a token survives being wrapped by a mail program, but not being cut', () => {
  const request = vault.encodeInviteRequest(keys)
  expect(vault.decodeInviteRequest(`\ufeff ${request.replace(/.{60}/g, '$&\r\n')}\n`)).toEqual({
    v: 1,
    ...keys,
  })
  for (let cut = 1; cut <= 4; cut++)
    expect(() => vault.decodeInviteRequest(request.slice(0, -cut))).toThrow(/cut short|copy all/)
})

test('a newer token, and a host that is more than a host, are refused', () => {
  expect(() => vault.decodeInviteRequest(token(JSON.stringify({ ...keys, v: 2 })))).toThrow(/version 2/)
  for (const host of ['a@b', 'a/b', 'a b', '', 'a:b', '\x1b[2J'])
    expect(() => vault.decodeRepoLocator(token(JSON.stringify({ v: 1, host, repoId: 'id' })))).toThrow(/host/)
})

test('addresses and locators carry any id', () => {
  const ids = fc.string({ unit: 'grapheme', minLength: 3, maxLength: 20 })
  fc.assert(
    fc.property(ids, (repoId) => {
      const address = { host: 'vault.invalid:8443', repoId }
      expect(vault.parseRepoAddress(vault.formatRepoAddress(address))).toEqual(address)
      expect(vault.decodeRepoLocator(vault.encodeRepoLocator(address))).toEqual({ v: 1, ...address })
    }),
  )
})

test('junk gets a coded error from every reader', () => {
  const junk = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.json().map(token),
    fc.string().map((rest) => `avp://host/%${rest}%`),
    fc.json().map((json) => `${vault.encodeRepoLocator({ host: 'h', repoId: 'r' })}.${token(json)}`),
  )
  fc.assert(
    fc.property(junk, (text) => {
      for (const read of [
        vault.decodeInviteRequest,
        vault.decodeRepoLocator,
        vault.parseRepoAddress,
        decodeInvitation,
      ])
        expect(() => read(text)).toThrow(SealwireError)
    }),
  )
})
