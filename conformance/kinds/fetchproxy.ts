import {
  type Direction,
  type EncryptedFrame,
  HKDF_SESSION_INFO,
  frameAad,
  helloSignaturePayload,
  hkdfSha256,
  openEncryptedFrame,
  pairTranscript,
  readySignaturePayload,
  transcriptHash,
} from 'sealwire/fetchproxy'
import { encodeUtf8 } from '../../src/internal/utf8.js'
import { type Kinds, fromHex, toHex } from '../setup.js'

interface Side {
  identityHex: string
  nonceHex: string
  sessionPubHex: string
}

interface HandshakeCase {
  mcpId: string
  server: Side
  extension: Side
  testSharedSecretHex: string
}

const KEY_BYTES = 32

const bytesOf = (side: Side): Record<'identity' | 'nonce' | 'pub', Uint8Array> => ({
  identity: fromHex(side.identityHex),
  nonce: fromHex(side.nonceHex),
  pub: fromHex(side.sessionPubHex),
})

export const fetchproxyKinds: Kinds = {
  async 'fetchproxy-handshake'(given: HandshakeCase) {
    const [server, extension] = [bytesOf(given.server), bytesOf(given.extension)]
    const transcript = await transcriptHash(server.nonce, extension.nonce, server.pub, extension.pub)
    const shared = fromHex(given.testSharedSecretHex)
    return {
      helloPayloadHex: toHex(helloSignaturePayload(given.mcpId, server.nonce, server.pub, extension.nonce)),
      readyPayloadHex: toHex(readySignaturePayload(server.nonce, extension.nonce, extension.pub, server.pub)),
      sessionKeyHex: toHex(await hkdfSha256(shared, transcript, encodeUtf8(HKDF_SESSION_INFO), KEY_BYTES)),
      pairCode: await pairTranscript(
        server.identity,
        extension.identity,
        server.nonce,
        extension.nonce,
        server.pub,
      ),
    }
  },

  'fetchproxy-aad': ({ mcpId, seq, direction }: { mcpId: string; seq: number; direction: Direction }) => ({
    hex: toHex(frameAad(mcpId, seq, direction)),
  }),

  'fetchproxy-frame': async (given: { testKeyHex: string; frame: EncryptedFrame; direction: Direction }) => ({
    inner: await openEncryptedFrame(fromHex(given.testKeyHex), given.frame, given.direction),
  }),
}
