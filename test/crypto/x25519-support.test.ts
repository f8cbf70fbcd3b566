import * as fp from 'sealwire/fetchproxy'
import { unwrapDataKey, wrapDataKey } from 'sealwire/vault'
import { expect, onTestFinished, test, vi } from 'vitest'
import { extensionOptions, serverOptions, socketPair } from '../protocols/fetchproxy/peers.js'

const UNSUPPORTED = { code: 'missing_dependency', message: expect.stringMatching(/^Bun\/1\.2\.19 .*X25519/) }

/** Bun 1.2.19 lacks only `deriveBits` for X25519. Bun 1.1.20 cannot make or import its keys either. */
function imitateOldBun(...methods: string[]) {
  vi.stubGlobal('navigator', { userAgent: 'Bun/1.2.19' })
  for (const method of methods) {
    const real = (crypto.subtle as any)[method].bind(crypto.subtle)
    vi.spyOn(crypto.subtle as any, method).mockImplementation((...args: any[]) =>
      args.some((arg) => (arg?.name ?? arg) === 'X25519')
        ? Promise.reject(new DOMException('The algorithm is not supported', 'NotSupportedError'))
        : real(...args),
    )
  }
  onTestFinished(() => void vi.unstubAllGlobals().restoreAllMocks())
}

test('both sides of a handshake name the runtime, before anyone is asked to approve', async () => {
  const [forServer, forExtension] = [await serverOptions(), await extensionOptions()]
  const [first, second] = [await socketPair(), await socketPair()]
  imitateOldBun('deriveBits')
  await expect(fp.openServerSession(first.accepted, forServer)).rejects.toMatchObject(UNSUPPORTED)
  await expect(fp.openExtensionSession(second.dialled, forExtension)).rejects.toMatchObject(UNSUPPORTED)
})

test.each([[['deriveBits']], [['deriveBits', 'generateKey', 'importKey']]])(
  'without %j, the vault and the stateless functions name it too',
  async (methods) => {
    const { privateKey, publicKey } = await fp.generateX25519()
    const wrap = () => wrapDataKey(new Uint8Array(32), fp.toB64(publicKey))
    const wrapped = await wrap()
    imitateOldBun(...methods)
    await expect(wrap()).rejects.toMatchObject(UNSUPPORTED)
    await expect(unwrapDataKey(wrapped, privateKey)).rejects.toMatchObject(UNSUPPORTED)
    await expect(fp.ecdhX25519(privateKey, publicKey)).rejects.toMatchObject(UNSUPPORTED)
  },
)

test('a runtime that cannot make the keys is named when an identity is made', async () => {
  imitateOldBun('generateKey', 'importKey')
  await expect(fp.generateIdentity()).rejects.toMatchObject(UNSUPPORTED)
})
