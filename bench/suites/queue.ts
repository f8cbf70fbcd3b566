// A message's time is that of publishing it, consuming it and acknowledging it.
import { AckPolicy, RetentionPolicy, StorageType, jetstream, jetstreamManager } from '@nats-io/jetstream'
import { connect } from '@nats-io/transport-node'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { type CryptoProvider, webCrypto } from 'sealwire'
import { nodeCrypto } from 'sealwire/node'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { findProgram } from '../../test/support/programs.js'
import type { Comparison, Contender } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'
import { sizeLabel } from '../messages.js'
import { party } from '../transport-parties.js'

interface Ends {
  write(content: string): Promise<Uint8Array>
  /** Gives whether the message was handled. */
  read(body: Uint8Array): Promise<boolean>
}

interface Broker {
  carry(contents: string[], ends: Ends): Promise<boolean[]>
  close?(): Promise<void>
}

const natsServer = findProgram('nats-server')

function signed(crypto: CryptoProvider): Ends {
  const { sender } = party('planner', 'worker', crypto)
  const consume = createQueueConsumer(party('worker', 'planner', crypto).receiver, {
    onMessage() {},
    onDeadLetter() {},
  })
  return {
    write: (content) => signQueueMessage(sender, { recipient: 'worker', content }),
    read: async (body) => (await consume(body)).status === 'handled',
  }
}

const decoder = new TextDecoder()
const unprotected: Ends = {
  write: async (content) => Buffer.from(content),
  read: async (body) => decoder.decode(body).length > 0,
}

const noBroker = async (): Promise<Broker> => ({
  carry: (contents, { write, read }) => Promise.all(contents.map((content) => write(content).then(read))),
})

async function nats(): Promise<Broker> {
  const folder = mkdtempSync(join(tmpdir(), 'sealwire-'))
  const server = spawn(natsServer!, ['-js', '-a', '127.0.0.1', '-p', '-1', '-sd', folder])
  const servers = await new Promise<string>((resolve) =>
    createInterface(server.stderr).on('line', (line) => {
      const address = /client connections on (\S+)/.exec(line)?.[1]
      if (address) resolve(address)
    }),
  )
  const connection = await connect({ servers })
  const manager = await jetstreamManager(connection)
  await manager.streams.add({
    name: 'jobs',
    storage: StorageType.Memory,
    retention: RetentionPolicy.Workqueue,
  })
  await manager.consumers.add('jobs', { durable_name: 'workers', ack_policy: AckPolicy.Explicit })
  const client = jetstream(connection)
  const consumer = await client.consumers.get('jobs', 'workers')
  return {
    async carry(contents, { write, read }) {
      await Promise.all(contents.map(async (content) => client.publish('jobs', await write(content))))
      const results: Promise<boolean>[] = []
      for await (const message of await consumer.fetch({ max_messages: contents.length }))
        results.push(read(message.data).finally(() => message.ack()))
      return Promise.all(results)
    },
    async close() {
      await connection.close()
      server.kill('SIGKILL')
      await once(server, 'exit')
      rmSync(folder, { recursive: true })
    },
  }
}

const contender =
  (start: () => Promise<Broker>, contents: string[], ends: Ends): Contender =>
  async () => {
    const { carry, close } = await start()
    return {
      operations: contents.length,
      async run() {
        const handled = (await carry(contents, ends)).filter(Boolean)
        if (handled.length !== contents.length) throw new Error('A message was not handled')
      },
      close,
    }
  }

function row(start: () => Promise<Broker>, bytes: number, count: number, crypto: CryptoProvider): Comparison {
  const contents = eventsOfSize(count, bytes)
  const provider = crypto === nodeCrypto ? 'nodeCrypto' : 'WebCrypto'
  const bare = { unprotected: contender(start, contents, unprotected) }
  return {
    work: `Queue message, ${start === nats ? 'NATS JetStream' : 'no broker'}, ${sizeLabel(bytes)}, HS256, ${provider}`,
    ours: contender(start, contents, signed(crypto)),
    // With no broker, an unprotected message does next to nothing.
    ...(start === nats ? { peers: bare } : { peers: {}, context: bare }),
  }
}

export default (natsServer ? [noBroker, nats] : [noBroker]).flatMap((start) => [
  row(start, 256, 200, nodeCrypto),
  row(start, 256, 200, webCrypto),
  row(start, 65_536, 16, nodeCrypto),
])
