// Two transports rely on something that its owner does not promise. These tests fail when that changes.
import * as grpc from '@grpc/grpc-js'
import { PassThrough } from 'node:stream'
import { setImmediate as tick } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { hasLastChunk } from '../../src/internal/http/node-body.js'
import { freePort } from '../support/programs.js'

test("Node's streams show that the last chunk has arrived, before it is read", async () => {
  const stream: any = new PassThrough()
  stream.write('body')
  expect(hasLastChunk(stream)).toBe(false)
  stream.end()
  await tick()
  expect([hasLastChunk(stream), stream.readableEnded]).toEqual([true, false])
})

test('grpc-js gives each call its own method_definition, and serialises through it', async () => {
  const seen: unknown[] = []
  const serialised: string[] = []
  const own = () => (serialised.push('own'), Buffer.alloc(0))
  const interceptor: grpc.Interceptor = (options, nextCall) => {
    seen.push(options.method_definition.requestSerialize)
    options.method_definition.requestSerialize = () => (serialised.push('replaced'), Buffer.alloc(0))
    return new grpc.InterceptingCall(nextCall(options))
  }
  const address = `127.0.0.1:${await freePort()}`
  const client = new grpc.Client(address, grpc.credentials.createInsecure(), { interceptors: [interceptor] })
  const call = () => new Promise((done) => client.makeUnaryRequest('/a.B/C', own, String, {}, done))
  await call()
  await call()
  client.close()
  expect([seen, serialised]).toEqual([
    [own, own],
    ['replaced', 'replaced'],
  ])
})
