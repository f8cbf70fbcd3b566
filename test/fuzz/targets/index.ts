import type { Target } from '../campaign.js'
import { canonicalTargets } from './canonical.js'
import { documentTargets } from './documents.js'
import { envelopeTargets } from './envelopes.js'
import { withSeededRandomness } from './fixtures.js'
import { frameTargets } from './frames.js'
import { transportTargets } from './transports.js'

export const TARGETS: Target[] = await withSeededRandomness(async () => [
  ...(await envelopeTargets()),
  ...frameTargets(),
  ...canonicalTargets(),
  ...(await transportTargets()),
  ...(await documentTargets()),
])
