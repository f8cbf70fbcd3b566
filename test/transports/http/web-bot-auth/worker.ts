// An agent and a shop in one Worker. Its own fetch is routed back to it.
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { fetchHandler, signHeaders, verifiedRequest } from 'sealwire/http'
import { createKeyring } from 'sealwire/keys'
import { KEY_DIRECTORY_PATH, serveKeyDirectory, webBotAuth } from 'sealwire/rfc9421'

const [agent, origin] = ['https://agent.example', 'https://shop.example']
const keyring = createKeyring()
const directory = serveKeyDirectory(keyring, { sender: 'crawler', agent })
const scheme = webBotAuth({ agent, agents: 'any-public-host', origin })
const receiver = createReceiver({ id: 'shop', keys: [], replayCache: createMemoryReplayStore() })
const shop = fetchHandler(
  { receiver, schemes: [scheme] },
  (request) => new Response(verifiedRequest(request).sender),
)

export default {
  async fetch(request: Request) {
    const { pathname } = new URL(request.url)
    if (pathname === KEY_DIRECTORY_PATH) return directory(request)
    if (pathname === '/keys')
      return Response.json((await request.json()).map((record: never) => keyring.add(record)))
    if (pathname !== '/sign') return shop(request)
    const sender = createSender({ id: 'crawler', key: await request.json() })
    return Response.json(await signHeaders(sender, { method: 'GET', url: `${origin}/page` }, { scheme }))
  },
}
