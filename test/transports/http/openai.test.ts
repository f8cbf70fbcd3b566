// The openai package, with the signed fetch, against a local server.
import express from 'express'
import OpenAI from 'openai'
import { expressMiddleware } from 'sealwire/http'
import { expect, test } from 'vitest'
import { api, client, listen } from './support.js'

const event = (content: string) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content } }] })}\n\n`
const ask = (content: string) => ({ model: 'local', messages: [{ role: 'user' as const, content }] })

async function connect(handler: any, options: object = {}) {
  const calls = { count: 0 }
  const count = (_request: any, _response: any, next: any) => (calls.count++, next())
  const baseURL = await listen(
    express().use(count, expressMiddleware({ ...api(), maxBodyBytes: 1000 }), handler),
  )
  const { fetch } = client({ passErrorStatus: true, ...options })
  return { calls, chat: new OpenAI({ baseURL, apiKey: 'unused', fetch }).chat.completions }
}

test('streams a completion token by token', async () => {
  let open: any
  const { chat } = await connect((_request: any, response: any) =>
    (open = response).type('text/event-stream').write(event('Hel')),
  )
  const tokens = []
  for await (const chunk of await chat.create({ ...ask('hi'), stream: true }))
    if (tokens.push(chunk.choices[0]!.delta.content) === 1) open.end(`${event('lo')}data: [DONE]\n\n`)
  expect(tokens).toEqual(['Hel', 'lo'])
})

test('a cut stream throws', async () => {
  let open: any
  const { chat } = await connect((_request: any, response: any) =>
    (open = response).type('text/event-stream').write(event('Hel')),
  )
  const stream = await chat.create({ ...ask('hi'), stream: true })
  open.destroy()
  await expect(async () => {
    for await (const chunk of stream) expect(chunk.choices).toHaveLength(1)
  }).rejects.toMatchObject({ code: 'truncated' })
})

test.each([
  [401, 'hi', { recipient: 'other' }],
  [413, 'x'.repeat(2000), {}],
])('sees a %i as such, and does not retry it', async (status, content, options) => {
  const { chat, calls } = await connect(() => {}, options)
  await expect(chat.create(ask(content))).rejects.toMatchObject({ status })
  expect(calls.count).toBe(1)
})
