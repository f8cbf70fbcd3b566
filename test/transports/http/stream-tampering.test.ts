// What a reader sees when someone on the path changes a stream.
import fc from 'fast-check'
import { encodeRecords, readRecord, recordSize } from 'sealwire/binding'
import { fetchHandler } from 'sealwire/http'
import { expect, test } from 'vitest'
import { describeOnBackends } from '../../support/matrix.js'
import { api, client } from './support.js'

const WORDS = ['one ', 'two ', 'three']
const TEXT = WORDS.join('')

/** Writes each word only when the one before has left as a record. */
function slowly(): Response {
  const words = [...WORDS]
  async function pull(controller: ReadableStreamDefaultController) {
    await new Promise((resolve) => setTimeout(resolve, 8))
    if (words.length > 0) controller.enqueue(Buffer.from(words.shift()!))
    else controller.close()
  }
  return new Response(new ReadableStream({ pull }))
}

async function recordsOf(response: Response): Promise<Buffer[]> {
  const bytes = Buffer.from(await response.arrayBuffer())
  const records = []
  for (let at = 0; at < bytes.length; at += records.at(-1)!.length)
    records.push(bytes.subarray(at, at + recordSize(readRecord(bytes, at)!)))
  return records
}

type Change = (records: Buffer[], again: () => Promise<Buffer[]>) => Uint8Array[] | Promise<Uint8Array[]>

/** The text that the application got, and the code of the error that ended it. */
async function readChanged(change: Change): Promise<[string, string | undefined]> {
  async function send(request: Request) {
    // Each call is a server with a store of its own, so the same request can be answered twice.
    const answer = () => fetchHandler(api(), slowly)(request)
    const response = await answer()
    const chunks = await change(await recordsOf(response), async () => recordsOf(await answer()))
    return new Response((ReadableStream as any).from(chunks), response)
  }
  const response = await client({ fetch: send }).fetch('http://api.test/')
  let text = ''
  try {
    for await (const chunk of response.body as any) {
      expect(chunk.buffer.byteLength).toBe(chunk.length)
      text += Buffer.from(chunk)
    }
    return [text, undefined]
  } catch (error: any) {
    return [text, error.code]
  }
}

const holding = (word: string) => (record: Buffer) => record.subarray(-word.length).toString() === word
const edited = (record: Buffer) => encodeRecords([{ ...readRecord(record)!, attachment: Buffer.from('2 ') }])

describeOnBackends('a stream', () => {
  test('may arrive in any pieces', async () => {
    const byteByByte: Change = (records) => [...Buffer.concat(records)].map((byte) => Uint8Array.of(byte))
    expect(await readChanged(byteByByte)).toEqual([TEXT, undefined])
  })

  test.each<[string, Change, string]>([
    [
      'edited',
      (all) => all.map((record) => (holding('two ')(record) ? edited(record) : record)),
      'binding_mismatch',
    ],
    ['reordered', (all) => [all[1]!, all[0]!, ...all.slice(2)], 'binding_mismatch'],
    ['with a record left out', (all) => all.slice(1), 'binding_mismatch'],
    ['with a record repeated', (all) => [all[0]!, ...all], 'binding_mismatch'],
    [
      'spliced from another answer to its request',
      async (all, again) => [all[0]!, ...(await again()).slice(1)],
      'binding_mismatch',
    ],
    ['cut between records', (all) => all.slice(0, -1), 'truncated'],
    ['emptied', () => [], 'truncated'],
    ['lengthened', (all) => [...all, all[0]!], 'malformed'],
    ['replaced by plain text', () => [Buffer.from('<html>Please sign in</html>')], 'malformed'],
  ])('%s fails, after only genuine bytes', async (_, change, code) => {
    const [text, failure] = await readChanged(change)
    expect([TEXT.startsWith(text), failure]).toEqual([true, code])
  })

  test('with any byte changed, or cut anywhere, never ends cleanly', () =>
    fc.assert(
      fc.asyncProperty(fc.nat(), fc.integer({ min: 0, max: 255 }), async (place, flip) => {
        const [text, failure] = await readChanged((records) => {
          const bytes = Buffer.concat(records)
          const at = place % bytes.length
          bytes[at]! ^= flip
          return [flip % 4 === 0 ? bytes.subarray(0, at) : bytes]
        })
        expect([TEXT.startsWith(text), typeof failure]).toEqual([true, 'string'])
      }),
      { numRuns: 25 },
    ))
})

test('a body that ends short of its Content-Length fails', async () => {
  const send = fetchHandler(api(), () => new Response(slowly().body, { headers: { 'content-length': '99' } }))
  const response = await client({ fetch: (request: Request) => send(request) }).fetch('http://api.test/')
  await expect(response.text()).rejects.toMatchObject({ code: 'malformed' })
})
