import type { Target } from '../campaign.js'
import { canonicalTargets } from './canonical.js'
import { delegationTargets } from './delegation.js'
import { documentTargets } from './documents.js'
import { encryptionTargets } from './encryption.js'
import { envelopeTargets } from './envelopes.js'
import { withSeededRandomness } from './fixtures.js'
import { frameTargets } from './frames.js'
import { gatewayTargets } from './gateway.js'
import { httpTargets } from './http.js'
import { peerTargets } from './peers.js'
import { rfc9421Targets } from './rfc9421.js'
import { transportTargets } from './transports.js'
import { webBotAuthTargets } from './web-bot-auth.js'
import { webhookTargets } from './webhooks.js'
import { webSocketTargets } from './websocket.js'

export const TARGETS: Target[] = await withSeededRandomness(async () => [
  ...(await envelopeTargets()),
  ...frameTargets(),
  ...canonicalTargets(),
  ...(await webhookTargets()),
  ...(await httpTargets()),
  ...(await transportTargets()),
  ...webSocketTargets(),
  ...(await documentTargets()),
  ...webBotAuthTargets(),
  ...(await rfc9421Targets()),
  ...(await encryptionTargets()),
  ...(await delegationTargets()),
  ...(await peerTargets()),
  ...gatewayTargets(),
])
