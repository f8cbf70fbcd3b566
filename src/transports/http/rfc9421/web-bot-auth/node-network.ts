// Node's modules are found at run time, so that this file also loads where there are none.
import type { IncomingMessage } from 'node:http'
import type { LookupFunction } from 'node:net'

/** `undefined` on a runtime without Node's modules. */
export function nodeLookup(): ((hostname: string) => Promise<string[]>) | undefined {
  const dns = globalThis.process?.getBuiltinModule?.('node:dns')?.promises
  if (!dns) return undefined
  // Not `dns.lookup`: a stranger's slow name server would hold the threads that the whole process shares.
  return async (hostname) => {
    const answers = await Promise.allSettled([dns.resolve4(hostname), dns.resolve6(hostname)])
    return answers.flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []))
  }
}

/**
 * A GET that connects only to these addresses. `fetch` would look the name up again, and the second answer could be
 * a private address.
 */
export function fetchFrom(
  addresses: readonly string[],
): (url: string, init: RequestInit) => Promise<Response> {
  const https = process.getBuiltinModule('node:https')
  const found = addresses.map((address) => ({ address, family: address.includes(':') ? 6 : 4 }))
  // Answering at once would let a failed connection report its error before anything listens.
  const lookup: LookupFunction = (_hostname, { all }, answer) =>
    void setImmediate(() => (all ? answer(null, found) : answer(null, found[0]!.address, found[0]!.family)))

  return async (url, { headers, signal }) => {
    // No agent, since a pooled connection may lead elsewhere.
    const options = { agent: false, lookup, headers: headers as Record<string, string>, signal: signal! }
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      https.get(url, options, resolve).on('error', reject),
    )
    // Node takes any async iterable as a body.
    return new Response(response as unknown as BodyInit, {
      status: response.statusCode,
      headers: Object.entries(response.headers).map(
        ([name, value]) => [name, String(value)] as [string, string],
      ),
    })
  }
}
