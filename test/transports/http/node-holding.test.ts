// While a Node response waits for its signature, its handler and other middleware see what Node would show them.
import compression from 'compression'
import express from 'express'
import { EventEmitter } from 'node:events'
import { Readable, pipeline } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import responseTime from 'response-time'
import { webCrypto } from 'sealwire'
import { expressMiddleware, nodeHandler } from 'sealwire/http'
import { nodeCrypto } from 'sealwire/node'
import { describe, expect, test, vi } from 'vitest'
import { api, client, listen, sessions, startRequest } from './support.js'

const ANSWERS = {
  'a whole body': (response: any) => response.end('ab'),
  'write and end'(response: any) {
    response.write('a')
    response.end('b')
  },
  'a pipe': (response: any) => Readable.from(['a', 'b']).pipe(response),
  async 'a slow stream'(response: any) {
    response.write('a')
    await sleep(50)
    response.end('b')
  },
  async 'flushHeaders first'(response: any) {
    response.flushHeaders()
    await sleep(50)
    response.end('ab')
  },
}

const BEGINNINGS = {
  writeHead: (response: any) => response.writeHead(201, { location: '/new' }),
  'writeHead and end': (response: any) => response.writeHead(201, { location: '/new' }).end(),
  'end alone': (response: any) => response.setHeader('location', '/new').end('done'),
}

const LATE_CHANGES = {
  setHeader: (response: any) => response.setHeader('location', '/late'),
  appendHeader: (response: any) => response.appendHeader('location', '/late'),
  removeHeader: (response: any) => response.removeHeader('location'),
}

describe.each(Object.entries({ webCrypto, nodeCrypto }))('on %s', (_, crypto) => {
  describe.each(['before', 'after'])('middleware that is mounted %s', (order) => {
    function serve(middleware: any, handler: any) {
      const stack = [middleware, expressMiddleware(api({ crypto }))]
      return listen(express().use(...(order === 'before' ? stack : stack.reverse()), handler))
    }

    test.each(Object.entries(ANSWERS))('adds its header to %s', async (_, answer) => {
      const origin = await serve(responseTime(), (_request: any, response: any) => answer(response))
      const response = await client().fetch(origin)
      expect(response.headers.get('x-response-time')).toMatch(/ms$/)
      expect(await response.text()).toBe('ab')
    })

    test.each(Object.entries(ANSWERS))('starts a session with %s', async (_, answer) => {
      const origin = await serve(sessions(), (_request: any, response: any) => answer(response))
      const response = await client().fetch(origin)
      expect(response.headers.get('set-cookie')).toMatch(/^connect\.sid=/)
      expect(await response.text()).toBe('ab')
    })
  })

  describe.each(Object.entries(BEGINNINGS))('after %s', (_, begin) => {
    test.each(Object.entries(LATE_CHANGES))('%s throws', async (_, change) => {
      const refusals: unknown[] = []
      const origin = await listen(
        nodeHandler(api({ crypto }), async (_request: any, response: any) => {
          begin(response)
          for (let tick = 0; tick < 30; tick++, await undefined) {
            try {
              change(response)
            } catch (error: any) {
              refusals.push(error.code)
            }
          }
          response.end()
        }),
      )
      expect((await client().fetch(origin)).headers.get('location')).toBe('/new')
      expect(refusals).toEqual(Array(30).fill('ERR_HTTP_HEADERS_SENT'))
    })
  })
})

const BODIES = { small: 'ab', large: 'ab'.repeat(2 ** 19) }
const WRAPPERS = {
  nothing: () => (_request: any, _response: any, next: any) => next(),
  compression,
  sessions,
}

describe.each(Object.entries(WRAPPERS))('behind %s, `end` calls back once', (_, wrapper) => {
  async function serve(body: string, options = {}) {
    const onEnded = vi.fn()
    const app = express().use(wrapper(), expressMiddleware({ ...api(), ...options }), (_request, response) =>
      response.type('text').end(body, onEnded),
    )
    return { origin: await listen(app), onEnded }
  }

  test.each(Object.entries(BODIES))('after a %s body', async (_, body) => {
    const { origin, onEnded } = await serve(body)
    expect((await (await client().fetch(origin)).text()).length).toBe(body.length)
    await vi.waitFor(() => expect(onEnded).toHaveBeenCalledOnce())
  })

  test.each([true, false])('after a HEAD that came as a GET (signed: %s)', async (signResponses) => {
    const { origin, onEnded } = await serve(BODIES.large, { signResponses })
    const { outgoing, answer } = startRequest(await client().sign(origin, { method: 'HEAD' }), {
      method: 'GET',
    })
    outgoing.setHeader('accept-encoding', 'gzip').end()
    expect((await answer).status).toBe(200)
    await vi.waitFor(() => expect(onEnded).toHaveBeenCalledOnce())
  })
})

test('a stream leaves room for the listeners of `pipeline`, compression and the handler', async () => {
  let listeners = 0
  const app = express().use(expressMiddleware(api()), compression(), (_request, response) => {
    async function* slowly() {
      yield 'a'
      await sleep(50)
      listeners = response.listenerCount('close')
      yield 'b'
    }
    pipeline(Readable.from(slowly()), response.type('text').on('close', vi.fn()), vi.fn())
  })
  expect(await (await client().fetch(await listen(app))).text()).toBe('ab')
  expect(listeners).toBeLessThanOrEqual(EventEmitter.defaultMaxListeners)
})
