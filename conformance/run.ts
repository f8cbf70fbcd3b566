import { SealwireError } from 'sealwire'
import { requireSame } from './compare.js'
import { aatpKinds } from './kinds/aatp.js'
import { bindingKinds } from './kinds/bindings.js'
import { delegationKinds } from './kinds/delegation.js'
import { documentKinds } from './kinds/documents.js'
import { encryptionKinds } from './kinds/encryption.js'
import { envelopeKinds } from './kinds/envelopes.js'
import { fetchproxyKinds } from './kinds/fetchproxy.js'
import { grpcKinds } from './kinds/grpc.js'
import { httpKinds } from './kinds/http.js'
import { peerKinds } from './kinds/peers.js'
import { vaultKinds } from './kinds/vault.js'
import { websocketKinds } from './kinds/websocket.js'
import type { Kinds, Setup } from './setup.js'

export const VECTORS_VERSION = 1

export const KINDS: Kinds = {
  ...aatpKinds,
  ...bindingKinds,
  ...delegationKinds,
  ...documentKinds,
  ...encryptionKinds,
  ...envelopeKinds,
  ...fetchproxyKinds,
  ...grpcKinds,
  ...httpKinds,
  ...peerKinds,
  ...vaultKinds,
  ...websocketKinds,
}

export interface Case {
  kind: string
  name: string
  given: unknown
  expect: unknown
}

export interface CaseResult {
  kind: string
  name: string
  /** Missing if the case passed. */
  failure?: string
}

async function outcomeOf({ kind, given }: Case, setup: Setup): Promise<unknown> {
  if (!Object.hasOwn(KINDS, kind)) throw new Error('this kind of case is unknown')
  try {
    return await KINDS[kind]!(given as never, setup)
  } catch (error) {
    if (error instanceof SealwireError) return { error: error.code }
    throw error
  }
}

/** Runs one case on the backend in use. */
export async function runCase(vector: Case, setup: Setup): Promise<CaseResult> {
  const { kind, name } = vector
  try {
    requireSame('the result', await outcomeOf(vector, setup), vector.expect)
    return { kind, name }
  } catch (error) {
    return { kind, name, failure: (error as Error).message }
  }
}
