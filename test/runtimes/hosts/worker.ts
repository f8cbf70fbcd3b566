import { runSuite } from '../suite.js'

export default {
  fetch: async (request: Request) => Response.json(await runSuite(await request.text())),
}
