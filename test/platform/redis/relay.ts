import { once } from 'node:events'
import { type Socket, connect, createServer } from 'node:net'
import { HOST } from '../redis-server.js'

/** A bad network between a client and a Redis of the tests. */
export async function startRelay(redisPort: number) {
  const sockets = new Set<Socket>()
  const open = (): Socket => connect(relay.target, HOST).on('error', () => {})
  const server = createServer((client) => {
    const redis = open()
    sockets.add(client).add(redis)
    client.on('error', () => {}).on('close', () => redis.destroy())
    client.on('data', (bytes) =>
      relay.mode === 'hold requests' ? relay.held.push(bytes) : redis.write(bytes),
    )
    redis.on('close', () => client.destroy())
    redis.on('data', (bytes) => relay.mode === 'lose replies' || client.write(bytes))
  }).listen(0, HOST)
  await once(server, 'listening')

  const relay = {
    port: (server.address() as { port: number }).port,
    mode: 'pass' as 'pass' | 'lose replies' | 'hold requests',
    held: [] as Buffer[],
    /** Where the next connections lead, as when a name in the DNS is changed. */
    target: redisPort,
    /** Drops every connection. The next ones work. */
    heal() {
      relay.mode = 'pass'
      for (const socket of sockets) socket.destroy()
    },
    /** Lets what was held reach Redis at last. */
    async deliverHeld(isWanted: (request: string) => boolean = () => true) {
      const requests = Buffer.concat(relay.held)
        .toString()
        .split(/(?=\*\d+\r\n\$\d+\r\n)/)
      await once(open().end(requests.filter(isWanted).join('')).resume(), 'close')
    },
    stop() {
      relay.heal()
      server.close()
    },
  }
  return relay
}
