// While a Node response waits for its signature, its handler and other middleware see what Node would show them.
import express from 'express'
import session from 'express-session'
import { once } from 'node:events'
import { connect, createServer as createHttp2Server } from 'node:http2'
import { Readable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import responseTime from 'response-time'
import { webCrypto } from 'sealwire'
import { expressMiddleware, nodeHandler } from 'sealwire/http'
import { nodeCrypto } from 'sealwire/node'
import { describe, expect, onTestFinished, test } from 'vitest'
import { api, client, listen } from './support.js'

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

const CLOSERS = {
  'ends its socket': (request: any) => request.socket.end(),
  'destroys its socket': (request: any) => request.socket.destroy(),
  'destroys its socket a turn later': (request: any) => setImmediate(() => request.socket.destroy()),
  'calls destroySoon': (request: any) => request.socket.destroySoon(),
  'destroys the response': (_request: any, response: any) => response.destroy(),
  'closes all connections': (request: any) => request.socket.server.closeAllConnections(),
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
      const sessions = session({ secret: 'for a test', resave: false, saveUninitialized: true })
      const origin = await serve(sessions, (_request: any, response: any) => answer(response))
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

  test.each(Object.entries(CLOSERS))('a response arrives though its handler then %s', async (_, close) => {
    let closed: Promise<unknown> | undefined
    const origin = await listen(
      nodeHandler(api({ crypto }), (request: any, response: any) => {
        closed = once(request.socket, 'close')
        response.end('bye')
        close(request, response)
      }),
    )
    expect(await (await client().fetch(origin)).text()).toBe('bye')
    expect(await Promise.race([closed, sleep(500, 'still open')])).toEqual([false])
  })

  test('an HTTP/2 response arrives though its handler then ends its socket', async () => {
    const listener = nodeHandler(api({ crypto }), (request: any, response: any) => {
      response.end('bye')
      request.socket.end()
    })
    const server = createHttp2Server(listener).listen(0, '127.0.0.1')
    await once(server, 'listening')
    const origin = `http://127.0.0.1:${(server.address() as any).port}`
    const connection = connect(origin)
    onTestFinished(() => {
      connection.destroy()
      server.close()
    })
    const stream = connection.request(Object.fromEntries((await client().sign(origin)).headers))
    const [headers] = await once(stream, 'response')
    expect(headers).toHaveProperty('x-7h3-response')
    expect(Buffer.concat(await stream.toArray()).toString()).toBe('bye')
  })

  test('a response arrives though its Express route then throws', async () => {
    const app = express().set('env', 'test')
    app.use(expressMiddleware(api({ crypto })), (_request, response) => {
      response.send('done')
      throw new Error('Too late')
    })
    expect(await (await client().fetch(await listen(app))).text()).toBe('done')
  })
})

test('a signature that never comes does not keep a socket from closing', async () => {
  const crypto = { ...webCrypto }
  const origin = await listen(
    nodeHandler(api({ crypto }), (request: any, response: any) => {
      crypto.sha256 = () => new Promise(() => {})
      response.end('bye')
      request.socket.destroy()
    }),
  )
  await expect(client().fetch(origin)).rejects.toMatchObject({ cause: { code: 'UND_ERR_SOCKET' } })
})

test('a socket that is destroyed with an error closes at once', async () => {
  let isClosed: boolean | undefined
  const origin = await listen(
    nodeHandler(api(), (request: any, response: any) => {
      response.end('bye')
      isClosed = request.socket.destroy(new Error('Broken')).destroyed
    }),
  )
  await client()
    .fetch(origin)
    .catch(() => {})
  expect(isClosed).toBe(true)
})

test('a handler may keep its own value in `response.stream`', async () => {
  const app = express().set('env', 'test')
  app.use(expressMiddleware(api()), (_request, response) =>
    Object.assign(response, { stream: true }).end('bye'),
  )
  const response = await client().fetch(await listen(app), { signal: AbortSignal.timeout(2000) })
  expect(await response.text()).toBe('bye')
})
