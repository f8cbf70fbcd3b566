// A server whose handler closes the connection after `end()`, in the way that the path names. Any runtime can run it.
import { createServer } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import { nodeHandler } from 'sealwire/http'
import { party } from '../../support/parties.js'

const listener = nodeHandler(party('api', 'client'), async (request: any, response: any) => {
  const closable = { '/request': request, '/response': response, '/socket': request.socket }[
    request.url as string
  ]
  response.write('b')
  await sleep(50)
  response.end('ye')
  closable.destroy()
})
const server = createServer(listener).listen(0, '127.0.0.1', () =>
  console.log(`${(server.address() as any).port}`),
)
