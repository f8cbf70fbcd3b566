// Needs a broker, such as `mosquitto`. Set MQTT_URL if it is not on this machine's default port.
import { connectAsync } from 'mqtt'
import { createTestPair } from 'sealwire/testing'
import { publish, subscribe } from './binding.ts'

const url = process.env.MQTT_URL ?? 'mqtt://127.0.0.1:1883'
const { client: planner, server: worker } = await createTestPair({ clientId: 'planner', serverId: 'worker' })
const client = await connectAsync(url, { reconnectPeriod: 0 })

await subscribe(client, worker.receiver, {
  topic: 'jobs/reports',
  onMessage({ header, body }) {
    console.log(`${header.sender} on ${body.correlationId}: ${body.content}`)
    client.end()
  },
  onRejection: ({ code }) => console.log(`refused: ${code}`),
  onError: console.error,
})
await publish(client, planner.sender, {
  topic: 'jobs/reports',
  recipient: 'worker',
  content: 'summarise report 7',
})
