// Signed, replay-proof messages over MQTT. It uses nothing but Sealwire's public entries.
import type { MqttClient } from 'mqtt'
import type { Envelope, Receiver, Rejection, Sender } from 'sealwire'
import { type RunningLease, defineBinding } from 'sealwire/binding'

const mqtt = defineBinding({ name: 'example.mqtt' })

export interface Publication {
  topic: string
  recipient: string
  content: string
}

/** The topic is signed too, so that nobody can move the message to another one. */
export async function publish(client: MqttClient, sender: Sender, message: Publication): Promise<void> {
  const { topic, recipient, content } = message
  const wire = await mqtt.sign(sender, { intent: 'TASK', recipient, content, correlationId: topic })
  await client.publishAsync(topic, Buffer.from(wire), { qos: 1 })
}

export interface Subscription {
  /** One topic, with no wildcards. */
  topic: string
  onMessage(envelope: Envelope, lease: RunningLease): unknown
  onRejection(rejection: Rejection): unknown
  onError(error: unknown): void
}

/** MQTT may deliver a message twice. `onMessage` gets it once, unless it throws and another copy comes. */
export async function subscribe(client: MqttClient, receiver: Receiver, hooks: Subscription): Promise<void> {
  async function take(topic: string, wire: Buffer): Promise<void> {
    const check = ({ body }: Envelope): boolean => body.correlationId === topic
    const result = await mqtt.lease(receiver, wire, { leaseMs: 30_000, check })
    if (!result.ok) return void (await hooks.onRejection(result))
    const outcome = await result.run((lease) => hooks.onMessage(result.envelope, lease))
    if ('error' in outcome) hooks.onError(outcome.error)
  }
  // A client gives every listener the messages of all its subscriptions.
  client.on(
    'message',
    (topic, wire) => void (topic === hooks.topic && take(topic, wire).catch(hooks.onError)),
  )
  await client.subscribeAsync(hooks.topic, { qos: 1 })
}
