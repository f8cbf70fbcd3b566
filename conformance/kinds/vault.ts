import {
  type EncryptedEnvelope,
  type InviteRequest,
  type MemberKeys,
  type RepoAddress,
  type RepoLocator,
  type VaultIdentity,
  type WrappedKey,
  createMemoryVaultState,
  createVaultClient,
  decodeInviteRequest,
  decodeRepoLocator,
  decryptPayload,
  encodeInviteRequest,
  encodeRepoLocator,
  formatRepoAddress,
  parseRepoAddress,
  payloadAad,
  signKeyBinding,
  unwrapDataKey,
} from 'sealwire/vault'
import { requireSame } from '../compare.js'
import { type Kinds, type Setup, fromHex, toHex } from '../setup.js'

interface JoinCase {
  testIdentity: VaultIdentity
  invitation: string
  /** What the host answers, by path. */
  answers: Record<string, unknown>
}

export const vaultKinds: Kinds = {
  'vault-aad': (given: EncryptedEnvelope) => ({ hex: toHex(payloadAad(given)) }),

  'vault-payload': async (given: { testKeyHex: string; envelope: EncryptedEnvelope }) => ({
    hex: toHex(await decryptPayload(fromHex(given.testKeyHex), given.envelope)),
  }),

  'vault-wrap': async (given: { testPrivateKeyHex: string; wrapped: WrappedKey }) => ({
    hex: toHex(await unwrapDataKey(given.wrapped, fromHex(given.testPrivateKeyHex))),
  }),

  'vault-invite-request'(given: InviteRequest) {
    const token = encodeInviteRequest(given)
    requireSame('what is read back', decodeInviteRequest(token), given)
    return { token }
  },

  'vault-locator'(given: RepoLocator) {
    const token = encodeRepoLocator(given)
    requireSame('what is read back', decodeRepoLocator(token), given)
    return { token }
  },

  'read-vault-locator': ({ token }: { token: string }) => decodeRepoLocator(token),

  'vault-address'(given: RepoAddress) {
    const text = formatRepoAddress(given)
    requireSame('what is read back', parseRepoAddress(text), given)
    return { text }
  },

  'vault-key-binding': async (given: MemberKeys, { testKeys }: Setup) => ({
    signature: await signKeyBinding(testKeys.ED25519.privateKey, given),
  }),

  async 'vault-join'({ testIdentity, invitation, answers }: JoinCase, { nowMs }: Setup) {
    const client = createVaultClient({
      identity: testIdentity,
      state: createMemoryVaultState(),
      now: () => nowMs,
      fetch: async (url) => Response.json(answers[new URL(url).pathname] ?? {}),
    })
    const { data, payloadVersion, keyEpoch } = await (await client.join(invitation)).pull()
    return { data, payloadVersion, keyEpoch }
  },
}
