// The suites that need nothing from Node, timed inside workerd: one comparison a request, after a PUT of the data.
import type { Comparison } from './comparison.js'
import { type DataSet, useData } from './data/samples.js'
import { FULL_EFFORT, measure } from './measure.js'
import canonical from './suites/canonical.js'
import webcrypto from './suites/webcrypto.js'

const SUITES: Record<string, Comparison[]> = { webcrypto, canonical }

export default {
  async fetch(request: Request): Promise<Response> {
    if (request.method === 'PUT') {
      const sets = (await request.json()) as Record<DataSet, unknown[]>
      useData((set) => sets[set])
      return new Response()
    }
    const [, suite, index] = new URL(request.url).pathname.split('/')
    const comparison = SUITES[suite!]?.[Number(index)]
    return Response.json(comparison ? await measure(comparison, FULL_EFFORT) : null)
  },
}
