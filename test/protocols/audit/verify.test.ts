import fc from 'fast-check'
import { generateKeyPair } from 'sealwire'
import { verifyAuditChain } from 'sealwire/audit'
import { nodeCrypto } from 'sealwire/node'
import { describe, expect, test } from 'vitest'
import { PROVIDERS } from '../../support/matrix.js'
import { publicKey, sampleLog } from './helpers.js'

const { entries, lines, head } = await sampleLog(6)
const indexes = [...lines.keys()]

describe.each(PROVIDERS)('verifying on $name', ({ crypto }) => {
  const check = (source: any, options: object = { head }) =>
    verifyAuditChain(source, publicKey, { crypto, ...options })

  test('passes entries, lines, and a log that has grown past its kept head', async () => {
    expect(await check(entries)).toEqual({ ok: true, length: 6, brokenAt: null, head })
    expect(await check(lines, { head: { length: 2, hash: entries[2].prevHash } })).toMatchObject({
      ok: true,
      head,
    })
    expect(await check([], {})).toMatchObject({ ok: true, length: 0 })
  })

  test('finds an edit of any character, at its entry', async () => {
    const edits = fc.tuple(fc.nat(5), fc.nat(lines[0].length - 1), fc.nat(1), fc.string({ maxLength: 1 }))
    await fc.assert(
      fc.asyncProperty(edits, async ([index, at, removed, added]) => {
        const edited = lines[index].slice(0, at) + added + lines[index].slice(at + removed)
        fc.pre(edited.trim() !== lines[index])
        expect(await check(lines.with(index, edited), {})).toMatchObject({ ok: false, brokenAt: index })
      }),
    )
  })

  test('finds every deletion, repetition and swap', async () => {
    for (const index of indexes) {
      const reason = index === 5 ? 'truncated' : 'prev-hash-mismatch'
      expect(await check(lines.toSpliced(index, 1))).toMatchObject({ brokenAt: index, reason })
      expect(await check(lines.toSpliced(index, 0, lines[index]))).toMatchObject({ brokenAt: index + 1 })
      for (const other of indexes.slice(index + 1)) {
        const swapped = lines.with(index, lines[other]).with(other, lines[index])
        expect(await check(swapped)).toMatchObject({ brokenAt: index, reason: 'prev-hash-mismatch' })
      }
    }
  })

  test('names a bad signature, not the broken link that follows from it', async () => {
    const edited = entries.with(2, { ...entries[2], sender: 'other' })
    expect(await check(edited)).toEqual({
      ok: false,
      length: 2,
      brokenAt: 2,
      line: 3,
      reason: 'bad-signature',
    })
    const { publicKey: otherKey } = await generateKeyPair()
    expect(await verifyAuditChain(lines, otherKey, { crypto })).toMatchObject({ brokenAt: 0 })
  })
})

test("shows a log that the key's holder wrote anew, against a kept head", async () => {
  const rewritten = await sampleLog(8)
  expect(await verifyAuditChain(rewritten.lines, publicKey, { head })).toMatchObject({
    brokenAt: 5,
    reason: 'head-mismatch',
  })
})

test.each([
  ['an added field', (line: string) => line.replace('{', '{"approved":true,')],
  ['a repeated key', (line: string) => line.replace('{', '{"sender":"root",')],
  ['a field named __proto__', (line: string) => line.replace('{', '{"__proto__":{},')],
  ['a null field', (line: string) => line.replace('"billing"', 'null')],
  ['a padded signature', (line: string) => line.replace(/"}$/, '=="}')],
  ["7h3's unchained format", (line: string) => line.replace(/"prevHash":"\w+",/, '')],
])('refuses %s in the last entry', async (_, edit) => {
  expect(await verifyAuditChain(lines.with(5, edit(lines[5])), publicKey)).toMatchObject({ brokenAt: 5 })
})

test('takes fields in any order, and counts blank lines in `line` alone', async () => {
  const reordered = JSON.stringify(Object.fromEntries(Object.entries(entries[1]).reverse()))
  expect(await verifyAuditChain([`\ufeff${lines[0]}\r`, '', reordered, 'x'], publicKey)).toMatchObject({
    brokenAt: 2,
    line: 4,
    reason: 'malformed-entry',
  })
})

test('never throws on junk', async () => {
  await fc.assert(
    fc.asyncProperty(fc.oneof(fc.json(), fc.object()), async (junk: any) => {
      expect(await verifyAuditChain([junk], publicKey, { crypto: nodeCrypto })).toMatchObject({ brokenAt: 0 })
    }),
  )
})

test('reads only a fixed distance ahead of the signatures that it has checked', async () => {
  const long = await sampleLog(600)
  let [read, checked, furthest] = [0, 0, 0]
  const crypto = {
    ...nodeCrypto,
    ed25519Verifier(key: any) {
      const verifier = nodeCrypto.ed25519Verifier(key)
      return {
        async verify(data: Uint8Array, signature: Uint8Array) {
          const verdict = verifier.verify(data, signature)
          await new Promise(setImmediate)
          checked++
          return verdict
        },
      }
    },
  }
  function* source() {
    for (const line of long.lines) {
      furthest = Math.max(furthest, ++read - checked)
      yield line
    }
  }
  expect(await verifyAuditChain(source(), publicKey, { crypto })).toMatchObject({ ok: true, length: 600 })
  expect(furthest).toBeGreaterThan(1)
  expect(furthest).toBeLessThan(200)
})

test('refuses a head that is not one, rather than ignore it', async () => {
  for (const wrong of [null, head.hash, { ...head, length: '6' }, { ...head, length: 0 }]) {
    await expect(verifyAuditChain(lines, publicKey, { head: wrong as any })).rejects.toThrow(/head must be/)
  }
  await expect(verifyAuditChain(lines.join('\n') as any, publicKey)).rejects.toThrow(/list or a stream/)
})
