import { createPrivateKey, generateKeyPairSync } from 'node:crypto'
import { fileURLToPath } from 'node:url'
import { expect, onTestFinished, test } from 'vitest'
import { signatureHeaders } from 'web-bot-auth'
import { signerFromJWK } from 'web-bot-auth/crypto'
import { startWorker } from '../../../support/workerd.js'
import { AGENT, DIRECTORY, SHOP, agentKey } from './support.js'

test('workerd signs, serves and fetches a directory, and verifies each algorithm', async () => {
  const fetched: string[] = []
  const worker = await startWorker(fileURLToPath(new URL('worker.ts', import.meta.url)), {
    outboundService: ({ url }: Request) => (fetched.push(url), worker.dispatchFetch(url)),
  })
  onTestFinished(() => worker.dispose())
  const post = async (path: string, body: unknown): Promise<any> =>
    (await worker.dispatchFetch(AGENT + path, { method: 'POST', body: JSON.stringify(body) })).json()
  const visit = async (headers: Record<string, string>) =>
    (await worker.dispatchFetch(`${SHOP}/page`, { headers })).text()

  const pairs = [await agentKey(), await agentKey('ES256')]
  const rsa = generateKeyPairSync('rsa', { modulusLength: 2048 })
  const rsaKey = {
    alg: 'PS512',
    keyId: 'rsa',
    publicKey: rsa.publicKey.export({ format: 'pem', type: 'spki' }),
  }
  await post(
    '/keys',
    [...pairs, rsaKey].map((key) => ({ ...key, sender: 'crawler' })),
  )

  for (const { alg, privateKey } of pairs) {
    const pem = createPrivateKey({ key: privateKey, format: 'jwk' }).export({ format: 'pem', type: 'pkcs8' })
    const headers = await post('/sign', { alg, keyId: 'k1', privateKey: pem })
    expect([await visit(headers), await visit(headers)]).toEqual([AGENT, '{"error":"unauthorized"}'])
  }
  const headers = { 'signature-agent': `"${AGENT}"` }
  const signer = await signerFromJWK({ ...rsa.privateKey.export({ format: 'jwk' }), alg: 'PS512' })
  const dates = { created: new Date(), expires: new Date(Date.now() + 60_000) }
  expect(
    await visit({ ...headers, ...(await signatureHeaders(new Request(SHOP, { headers }), signer, dates)) }),
  ).toBe(AGENT)
  expect(fetched).toEqual([DIRECTORY])
})
