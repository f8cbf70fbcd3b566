import { Client } from '@modelcontextprotocol/client'
import { Client as ClientV1 } from '@modelcontextprotocol/sdk/client/index.js'
import { signedTransport } from 'sealwire/mcp'
import { vi } from 'vitest'
import { party } from '../support/parties.js'

export const ENVELOPE_KEY = 'sealwire/envelope'
export const INFO = { name: 'test', version: '1.0.0' }
export const MODERN = { versionNegotiation: { mode: { pin: '2026-07-28' } } }

export const text = (value: unknown) => ({ content: [{ type: 'text' as const, text: String(value) }] })
export const until = (check: () => unknown) => vi.waitFor(check, { timeout: 60_000, interval: 5 })

export const toolCall = (id: unknown, name: string, params: object = {}) => ({
  jsonrpc: '2.0',
  id,
  method: 'tools/call',
  params: { name, ...params },
})
export const cancellation = (requestId: unknown) => ({
  jsonrpc: '2.0',
  method: 'notifications/cancelled',
  params: { requestId },
})

export const CLIENTS = {
  'version 1': (): any => new ClientV1(INFO),
  'version 2': (): any => new Client(INFO),
  'version 2 on 2026-07-28': (): any => new Client(INFO, MODERN),
}

/** Calls a tool on a client of either line, and gives its text. */
export async function call(client: any, name: string, input: object = {}, options?: object): Promise<string> {
  const rest = client instanceof ClientV1 ? [undefined, options] : [options]
  return (await client.callTool({ name, arguments: input }, ...rest)).content[0].text
}

/** A transport whose far end the test plays. */
export function looseEnd(): any {
  return {
    sent: [],
    async start() {},
    async send(message: unknown) {
      this.sent.push(JSON.parse(JSON.stringify(message)))
    },
    async close() {
      this.onclose?.()
    },
  }
}

/** One end of a signed connection, with no SDK on top. */
export function endpoint(id: string, peer: any, keys: object = party(id, peer)) {
  const wire = looseEnd()
  const transport: any = signedTransport(wire, { ...(keys as any), peer })
  const received: any[] = []
  const errors: string[] = []
  transport.onmessage = (message: unknown) => received.push(message)
  transport.onerror = (error: any) => errors.push(error.code)
  void transport.start()
  return {
    wire,
    transport,
    received,
    errors,
    /** Gives what went on the wire. */
    async sign(message: object) {
      await transport.send(message)
      return wire.sent.at(-1)
    },
    /** Resolves once the carrier has been delivered or refused. */
    async take(carrier: unknown) {
      const before = received.length + errors.length
      wire.onmessage(carrier)
      await until(() => {
        if (received.length + errors.length === before) throw new Error('No verdict yet')
      })
      return received.at(-1)
    },
  }
}
