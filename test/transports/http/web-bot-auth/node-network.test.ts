import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import https from 'node:https'
import type { AddressInfo } from 'node:net'
import { expect, onTestFinished, test, vi } from 'vitest'
import { fetchFrom } from '../../../../src/transports/http/rfc9421/web-bot-auth/node-network.js'
import { findProgram } from '../../../support/programs.js'

const openssl = findProgram('openssl')

test.skipIf(!openssl)(
  'on Node the connection goes to the address that was checked, and the certificate must fit the name',
  async () => {
    const command = 'req -x509 -newkey ed25519 -nodes -keyout - -subj /CN=agent.invalid'
    const pem = execFileSync(openssl!, command.split(' '), { stdio: 'pipe' })
    const server = https.createServer({ key: pem, cert: pem }, (request, response) => {
      response.writeHead(200, { 'cache-control': 'max-age=7' }).write(request.headers.accept)
      if (request.url !== '/stall') response.end()
    })
    await once(server.listen(0, '127.0.0.1'), 'listening')
    const { get } = https
    const trusting = (url: string, options: object, done: () => void) =>
      get(url, { ...options, ca: pem }, done)
    const spy = vi.spyOn(https, 'get').mockImplementation(trusting as typeof get)
    onTestFinished(() => (spy.mockRestore(), void server.close()))

    const exchange = new AbortController()
    const ask = (host: string, path = '/') =>
      fetchFrom(['127.0.0.1'])(`https://${host}:${(server.address() as AddressInfo).port}${path}`, {
        headers: { accept: 'keys' },
        signal: exchange.signal,
      })
    const response = await ask('agent.invalid')
    expect([await response.text(), response.headers.get('cache-control')]).toEqual(['keys', 'max-age=7'])
    await expect(ask('other.invalid')).rejects.toMatchObject({ code: 'ERR_TLS_CERT_ALTNAME_INVALID' })
    const [stalled] = [await ask('agent.invalid', '/stall'), await ask('agent.invalid', '/stall')]
    exchange.abort()
    await expect(stalled.text()).rejects.toThrow()
  },
)
