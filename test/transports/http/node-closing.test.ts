// A Node response leaves after its handler's `end()`, and a handler starts after its request came. Either side may close between.
import express from 'express'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { connect, constants, createServer as createHttp2Server } from 'node:http2'
import { createConnection } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { createMemoryReplayStore, webCrypto } from 'sealwire'
import { expressMiddleware, nodeHandler } from 'sealwire/http'
import { nodeCrypto } from 'sealwire/node'
import { Agent } from 'undici'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { findProgram } from '../../support/programs.js'
import { SERVERS } from './servers.js'
import { api, client, listen, sessions, startRequest } from './support.js'

const CLOSERS = {
  'ends its socket': (request: any) => request.socket.end(),
  'destroys its socket': (request: any) => request.socket.destroy(),
  'destroys its socket a turn later': (request: any) => setImmediate(() => request.socket.destroy()),
  'destroys the response': (_request: any, response: any) => response.destroy(),
}

const HTTP1_CLOSERS = {
  ...CLOSERS,
  'destroys the request with an error': (request: any) =>
    request.on('error', () => {}).destroy(new Error('Too large')),
  'destroys the response with an error': (_request: any, response: any) =>
    response.destroy(new Error('Done')),
  'calls destroySoon': (request: any) => request.socket.destroySoon(),
  'closes all connections': (request: any) => request.socket.server.closeAllConnections(),
}

const HTTP2_CLOSERS = {
  ...CLOSERS,
  'closes its stream': (request: any) => request.stream.close(),
  'destroys its stream': (request: any) => request.stream.destroy(),
}

/** Serves a listener over HTTP/2, and starts a signed request. */
async function startHttp2(listener: any, method = 'GET') {
  const server = createHttp2Server(listener).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const origin = `http://127.0.0.1:${(server.address() as any).port}`
  const connection = connect(origin)
  onTestFinished(() => {
    connection.destroy()
    server.close()
  })
  // The signed fetch's own headers, which offer to read a stream.
  const fetch = vi.fn().mockRejectedValue(new Error('Not sent'))
  await client({ fetch })
    .fetch(origin, { method })
    .catch(() => {})
  const { headers } = new Request(...(fetch.mock.calls[0] as [any, any]))
  return connection.request({ ':method': method, ...Object.fromEntries(headers) })
}

/** The headers, if any came, and the body. */
async function readHttp2(stream: any) {
  const answer = { headers: undefined, text: '' }
  stream.on('response', (headers: any) => (answer.headers = headers))
  await once(
    stream.on('data', (chunk: Buffer) => (answer.text += chunk)),
    'close',
  )
  return answer
}

const SIGNED = { 'x-7h3-response': expect.any(String) }
const withinHalfASecond = (closed: Promise<unknown> | undefined) =>
  Promise.race([closed, sleep(500, 'still open')])

describe.each(Object.entries({ webCrypto, nodeCrypto }))('on %s', (_, crypto) => {
  test.each(Object.entries(HTTP1_CLOSERS))(
    'a response arrives though its handler then %s',
    async (name, close) => {
      let closed: Promise<unknown> | undefined
      const origin = await listen(
        nodeHandler(api({ crypto }), (request: any, response: any) => {
          closed = new Promise((resolve) => request.socket.on('close', resolve))
          // An application may keep its own value there. It is not HTTP/2's stream.
          response.stream = true
          response.end('bye')
          close(request, response)
        }),
      )
      expect(await (await client().fetch(origin)).text()).toBe('bye')
      const hadError = await withinHalfASecond(closed)
      expect(hadError).toBe(name.endsWith('with an error'))
    },
  )

  describe.each(Object.entries(HTTP2_CLOSERS))('though an HTTP/2 handler then %s', (_, close) => {
    test.each([
      ['GET', 'bye'],
      ['HEAD', ''],
    ])('its answer to %s arrives', async (method, text) => {
      const listener = nodeHandler(api({ crypto }), (request: any, response: any) => {
        response.end('bye')
        close(request, response)
      })
      const answer = readHttp2(await startHttp2(listener, method))
      expect(await withinHalfASecond(answer)).toMatchObject({ headers: SIGNED, text })
    })
  })

  test('a response that is destroyed closes its socket, though sessions have held it longer', async () => {
    let closed: Promise<unknown> | undefined
    const app = express().use(sessions(), expressMiddleware(api({ crypto })), (request, response) => {
      closed = once(request.socket, 'close')
      response.end('bye').destroy()
    })
    expect(await (await client().fetch(await listen(app))).text()).toBe('bye')
    expect(await withinHalfASecond(closed)).toEqual([false])
  })

  test.each(['first', 'after sessions'])(
    'mounted %s, a response arrives though its Express route then throws',
    async (order) => {
      const app = express().set('env', 'test')
      if (order !== 'first') app.use(sessions())
      app.use(expressMiddleware(api({ crypto })), (_request, response) => {
        response.send('done')
        throw new Error('Too late')
      })
      expect(await (await client().fetch(await listen(app))).text()).toBe('done')
    },
  )
})

describe.each([
  ['bun', ['--no-install']],
  ['node24', ['--import', 'tsx']],
])('on %s, a stream arrives whole', (name, flags) => {
  const program = findProgram(name)
  const script = fileURLToPath(new URL('closing-server.ts', import.meta.url))

  test.skipIf(!program).each(['request', 'response', 'socket'])(
    'though the %s is then destroyed',
    async (path) => {
      const child = spawn(program!, [...flags, script], { env: { ...process.env, DO_NOT_TRACK: '1' } })
      onTestFinished(() => void child.kill())
      const port = Number((await once(child.stdout, 'data'))[0])
      expect(await (await client().fetch(`http://127.0.0.1:${port}/${path}`)).text()).toBe('bye')
    },
  )
})

/** A handler whose response is never signed. */
function neverSigned(afterEnd: (request: any, response: any) => unknown) {
  const crypto = { ...webCrypto }
  return nodeHandler(api({ crypto }), (request: any, response: any) => {
    crypto.sha256 = () => new Promise(() => {})
    response.end('bye')
    afterEnd(request, response)
  })
}

test('a signature that never comes does not keep a socket from closing', async () => {
  const origin = await listen(neverSigned((request) => request.socket.destroy()))
  await expect(client().fetch(origin)).rejects.toMatchObject({ cause: { code: 'UND_ERR_SOCKET' } })
})

test('an HTTP/2 stream that its client cancels closes at once', async () => {
  const onClosed = vi.fn()
  const stream: any = await startHttp2(
    neverSigned((request) => {
      request.on('close', onClosed)
      stream.close(constants.NGHTTP2_CANCEL)
    }),
  )
  await once(stream.resume(), 'close')
  await vi.waitFor(() => expect(onClosed).toHaveBeenCalled(), 500)
})

test('a socket that is destroyed with an error closes at once', async () => {
  let isClosed: boolean | undefined
  const origin = await listen(
    neverSigned((request) => (isClosed = request.socket.destroy(new Error('Broken')).destroyed)),
  )
  await expect(client().fetch(origin)).rejects.toThrow()
  expect(isClosed).toBe(true)
})

describe('a handler does not start for a client that left during the check', () => {
  /** Runs `leave` while the replay store answers, and tells whether the route ran. */
  async function runsAfter(leave: any, serve: any, start: (listener: any) => Promise<any>) {
    let incoming: any
    const store = createMemoryReplayStore()
    const claim = vi.fn(async (...args: [any, any]) => {
      await leave(await started, incoming)
      return store.claim(...args)
    })
    const replayCache = { claim, commit: vi.fn(), release: vi.fn() }
    const route = vi.fn(() => new Response('late'))
    const listener = await serve(api({ replayCache }), route)
    const started = start((request: any, response: any) => listener((incoming = request), response))
    await vi.waitFor(() => expect(claim).toHaveResolved())
    await sleep(50)
    return route.mock.calls.length > 0
  }

  async function startHttp1(listener: any) {
    const { outgoing, answer } = startRequest(await client().sign(await listen(listener)))
    answer.catch(() => {})
    return outgoing.end()
  }

  describe.each([
    [
      'it has closed',
      (outgoing: any, incoming: any) => Promise.all([once(incoming.socket, 'close'), outgoing.destroy()]),
    ],
    ['it is closing', (_outgoing: any, incoming: any) => void incoming.socket.destroy()],
  ])('when %s', (_, leave) => {
    test.each(['node:http', 'Express', 'Fastify'])('in %s', async (server) =>
      expect(await runsAfter(leave, SERVERS[server], startHttp1)).toBe(false),
    )

    test('on HTTP/2', async () => expect(await runsAfter(leave, nodeHandler, startHttp2)).toBe(false))
  })

  test('but does for one that stayed', async () =>
    expect(await runsAfter(() => {}, SERVERS.Express, startHttp1)).toBe(true))
})

test.each([
  ['before it is signed', 2],
  ['in the middle of it', 2 ** 25],
])('`end` calls back once though the client leaves %s', async (_, bytes) => {
  const onEnded = vi.fn()
  const crypto = { ...webCrypto }
  const origin = await listen(
    nodeHandler(api({ crypto }), (request: any, response: any) => {
      const closed = new Promise((resolve) => request.socket.on('close', resolve))
      crypto.sha256 = (...args: [any]) => closed.then(() => webCrypto.sha256(...args))
      response.end(Buffer.alloc(bytes), onEnded)
      setTimeout(() => connection.resetAndDestroy(), 50)
    }),
  )
  let connection: any
  const calling = client().fetch(origin, {
    dispatcher: new Agent({
      connect: (to, done) =>
        (connection = createConnection(Number(to.port), to.hostname, () => done(null, connection))),
    }),
  } as any)
  await calling.catch(() => {})
  await vi.waitFor(() => expect(onEnded).toHaveBeenCalled())
  await sleep(50)
  expect(onEnded).toHaveBeenCalledOnce()
})

test('a write after an HTTP/2 client has left calls back with an error', async () => {
  const onWritten = vi.fn()
  const stream: any = await startHttp2(
    nodeHandler(api(), async (_request: any, response: any) => {
      stream.destroy()
      await once(response, 'close')
      response.write(Buffer.alloc(2 ** 22), onWritten)
    }),
  )
  await vi.waitFor(() => expect(onWritten).toHaveBeenCalledWith(expect.any(Error)))
})

test('an HTTP/2 stream that its handler cancels and gives another status is no error', async () => {
  const onError = vi.fn()
  const listener = nodeHandler({ ...api({ crypto: nodeCrypto }), onError }, (request: any, response: any) => {
    response.write(Buffer.alloc(2 ** 20))
    request.stream.close(constants.NGHTTP2_CANCEL)
    response.statusCode = 500
  })
  await readHttp2(await startHttp2(listener))
  await sleep(50)
  expect(onError).not.toHaveBeenCalled()
})
