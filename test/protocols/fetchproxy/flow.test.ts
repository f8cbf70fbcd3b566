import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { connect, extensionOptions, gate, openedExtension, outcome, serverOptions } from './peers.js'
import { FETCH, FETCHED } from './samples.js'

const MIB = 2 ** 20
const LARGE = 'x'.repeat(MIB)
const BY_DEFAULT = { keepAliveMs: undefined }

async function open(fetch, options = {}) {
  return connect(await serverOptions(options), await extensionOptions({ ...options, handlers: { fetch } }))
}

function useFakeTimers() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'] })
  onTestFinished(() => void vi.useRealTimers())
}

/** Moves the fake clock, and lets the sockets work in between. */
async function pass(seconds) {
  for (; seconds > 0; seconds -= 5) await vi.advanceTimersByTimeAsync(5000).then(() => sleep(10))
}

describe('backpressure', () => {
  test('requests wait for an extension that does not read, and one that is given up is never sent', async () => {
    const fetch = vi.fn(() => FETCHED)
    const { server, accepted, dialled } = await open(fetch)
    dialled.pause()
    const send = (options?) => server.request('fetch', { ...FETCH, body: LARGE }, options)
    const answers = Array.from({ length: 30 }, () => send())
    await expect(send({ timeoutMs: 300 })).rejects.toMatchObject({ code: 'timeout' })
    expect(accepted.bufferedAmount).toBeLessThan(6 * MIB)
    dialled.resume()
    await Promise.all([...answers, send()])
    expect(fetch).toHaveBeenCalledTimes(31)
  })

  test('answers wait for a server that does not read, and no more handlers start', async () => {
    const fetch = vi.fn(() => ({ ...FETCHED, body: LARGE }))
    const { server, accepted, dialled } = await open(fetch)
    accepted.pause()
    const answers = Array.from({ length: 30 }, () => server.request('fetch', FETCH))
    await vi.waitFor(() => expect(dialled.bufferedAmount).toBeGreaterThan(3 * MIB), 30_000)
    await sleep(200)
    const started = fetch.mock.calls.length
    answers.push(server.request('fetch', FETCH))
    await sleep(200)
    expect(dialled.bufferedAmount).toBeLessThan(6 * MIB)
    expect(fetch).toHaveBeenCalledTimes(started)
    accepted.resume()
    expect((await Promise.all(answers)).map(({ body }) => body.length)).toEqual(Array(31).fill(MIB))
  })

  test('a burst of requests starts few handlers while the server does not read', async () => {
    const fetch = vi.fn(() => ({ ...FETCHED, body: LARGE }))
    const { server, accepted, dialled } = await open(fetch)
    accepted.pause()
    const answers = Array.from({ length: 80 }, () => server.request('fetch', FETCH))
    await vi.waitFor(() => expect(dialled.bufferedAmount).toBeGreaterThan(3 * MIB), 30_000)
    await sleep(200)
    expect(fetch.mock.calls.length).toBeLessThan(40)
    accepted.resume()
    expect(await Promise.all(answers)).toHaveLength(80)
  })

  test('slow handlers all run at once', async () => {
    const allStarted = gate()
    let started = 0
    const { server } = await open(() => (++started === 300 && allStarted.resolve(FETCHED), allStarted))
    const answers = await Promise.all(Array.from({ length: 300 }, () => server.request('fetch', FETCH)))
    expect(answers).toMatchObject(Array(300).fill(FETCHED))
  })

  async function withDeafServer(options = {}) {
    const fetch = () => ({ ...FETCHED, body: LARGE })
    const opened = await openedExtension({ ...options, handlers: { fetch } })
    const { peer, socket } = opened
    peer.socket.pause()
    for (let id = 1; id <= 30; id++)
      peer.send(await peer.seal({ type: 'request', id, op: 'fetch', init: FETCH }))
    while (socket.bufferedAmount < 4 * MIB) await sleep(10)
    return opened
  }

  test('a peer that never reads cannot pile up pongs', async () => {
    const { peer, session } = await withDeafServer()
    for (let count = 0; count < 5000; count++) peer.send(await peer.seal({ type: 'ping' }))
    expect((await session.closed).code).toBe('busy')
  })

  test('a peer that never reads is given up, though it pings', async () => {
    useFakeTimers()
    const { peer, session } = await withDeafServer(BY_DEFAULT)
    const ended = vi.fn()
    session.closed.then(ended)
    for (let round = 0; round < 9; round++)
      await pass(5).then(async () => peer.send(await peer.seal({ type: 'ping' })))
    expect(ended.mock.calls).toMatchObject([[{ code: 'timeout' }]])
  })
})

describe('the heartbeat', () => {
  test('by default it keeps an idle session, and both sides notice a dead path within 45 seconds', async () => {
    useFakeTimers()
    const { server, extension, accepted, dialled } = await open(() => FETCHED, BY_DEFAULT)
    const ends = []
    for (const session of [server, extension]) session.closed.then(({ code }) => ends.push(code))
    await pass(90)
    expect(await server.request('fetch', FETCH)).toMatchObject(FETCHED)
    for (const socket of [accepted, dialled]) socket.pause()
    await pass(25)
    expect(ends).toEqual([])
    await pass(20)
    expect(ends).toEqual(['timeout', 'timeout'])
  })

  test("an extension waits for the server's person, who may take minutes", async () => {
    useFakeTimers()
    const [asked, approved] = [gate(), gate()]
    const approve = () => (asked.resolve(), approved)
    const opening = connect(
      await serverOptions({ ...BY_DEFAULT, approve }),
      await extensionOptions(BY_DEFAULT),
    )
    await asked
    await sleep(200)
    await pass(120)
    approved.resolve(true)
    expect(await outcome((await opening).server.request('fetch', FETCH))).toMatchObject(FETCHED)
  })
})
