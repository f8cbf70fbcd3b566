// The suites that need nothing from Node, timed inside workerd: one comparison a request.
import type { Comparison } from './comparison.js'
import { FULL_EFFORT, measure } from './measure.js'
import canonical from './suites/canonical.js'
import webcrypto from './suites/webcrypto.js'

const SUITES: Record<string, Comparison[]> = { webcrypto, canonical }

export default {
  async fetch(request: Request): Promise<Response> {
    const [, suite, index] = new URL(request.url).pathname.split('/')
    const comparison = SUITES[suite!]?.[Number(index)]
    return Response.json(comparison ? await measure(comparison, FULL_EFFORT) : null)
  },
}
