// node --import tsx test/limits/gateway-soak.ts [calls]
// Sends mixed calls through the built gateway, among strangers and crashes of its server, with the audit log on and the
// heap capped. It prints ten readings of memory, and fails unless every call ends as it should and the readings are flat.
import assert from 'node:assert/strict'
import { createConnection } from 'node:net'
import { text as readText } from 'node:stream/consumers'
import { MIB, createRig, eventually, hasExited, rawServer, textOf, within } from '../gateway/rig.js'

const calls = Number(process.argv[2] ?? 100_000)
assert(calls >= 1000 && calls % 10 === 0, 'Give a multiple of ten, from 1000')
const IN_FLIGHT = 16
const CALLS_PER_CRASH = Math.min(2000, calls / 5)
/** The resident size also follows the young generation, and buffers that the allocator keeps. */
const MAX_GROWTH_MIB = { held: 4, resident: 64 }
const PADDING = 'é"x'.repeat(80_000)

const undos: (() => unknown)[] = []
const rig = await createRig((undo) => undos.unshift(undo))
try {
  await soak()
} finally {
  for (const undo of undos) await undo()
  rig.remove()
}

async function soak() {
  const gateway = await rig.startGateway({ audit: { file: 'audit.jsonl' } }, rawServer())
  const [alice, bob, eve] = [gateway.caller('alice'), gateway.caller('bob'), gateway.caller('eve')]
  const { host, port } = new URL(gateway.url)
  /** Goes up as a crash begins, and again when the server is back. */
  let epoch = 0
  let lostToCrashes = 0

  async function makeCall(count: number) {
    const caller = count % 3 ? alice : bob
    const text = `call ${count}`
    const startedIn = epoch
    function check(answer: any, actual: unknown, expected: unknown) {
      const metCrash = startedIn % 2 === 1 || epoch !== startedIn
      if (metCrash && answer?.error?.code === -32000) lostToCrashes++
      else assert.deepEqual(actual, expected, `Call ${count} got ${JSON.stringify(answer)?.slice(0, 300)}`)
    }

    if (count % 50 === 1) {
      const answer = await caller.call('echo', { text: text + PADDING })
      check(answer, textOf(answer), text + PADDING)
    } else if (count % 10 === 2) {
      const answer = await caller.call('fail', { text })
      check(answer, answer?.error, { code: 7, message: text })
    } else if (count % 10 === 3) {
      const steps: number[] = []
      const answer = await caller.call('steps', { text }, ({ progress }) => steps.push(progress))
      check(answer, [...steps, textOf(answer)], [1, 2, 3, text])
    } else if (count % 10 === 4) {
      // Once the server has the call, half are cancelled by a message, and half by hanging up.
      const hangsUp = count % 20 === 4
      let cancelling: unknown
      const call = await caller.open(
        'hang',
        {},
        () => (cancelling = hangsUp ? (call.hangUp(), true) : call.cancel().then(() => true)),
      )
      const reading = call.answer().catch((error) => assert(hangsUp && cancelling, error))
      const answer = await within(`the end of cancelled call ${count}`, reading)
      check(answer, [Boolean(await cancelling), answer?.result], [true, undefined])
    } else {
      const answer = await caller.call('echo', { text })
      check(answer, textOf(answer), text)
    }
  }

  async function intrude(turn: number) {
    if (turn % 3 === 0) {
      assert((await eve.call('echo', { text: 'let me in' })).error, 'A stranger was served')
    } else if (turn % 3 === 1) {
      const response = await within('the refusal of junk', eve.post(`{"junk":${turn}`).response)
      assert.match(await readText(response), /"error"/)
    } else {
      const socket = createConnection(Number(port), '127.0.0.1').on('error', () => {})
      const head = `POST /mcp HTTP/1.1\r\nhost: ${host}\r\ncontent-type: application/json\r\ncontent-length: ${MIB}\r\n\r\n`
      socket.resume().write(head + ' '.repeat(50_000), () => setTimeout(() => socket.destroy(), 20))
    }
  }

  async function crash() {
    epoch++
    assert.equal((await alice.call('die')).error?.code, -32000)
    await eventually('a new server', async () => (await alice.call('pid')).result)
    epoch++
  }

  const readings = []
  let count = 0
  async function keepCalling(end: number) {
    while (count < end) {
      const mine = ++count
      if (mine % 10 === 0) await intrude(mine / 10)
      if (mine % CALLS_PER_CRASH === 25 && epoch % 2 === 0) await crash()
      await makeCall(mine)
    }
  }
  while (count < calls) {
    const end = count + calls / 10
    await Promise.all(Array.from({ length: IN_FLIGHT }, () => keepCalling(end))).catch((error) => {
      console.error(`After ${count} calls, the gateway's log ends: ${gateway.output.stderr.slice(-2000)}`)
      throw error
    })
    assert(!hasExited(gateway.child), 'The gateway has exited')
    readings.push({
      calls: count,
      crashes: epoch / 2,
      lostToCrashes,
      held: await gateway.heldMib(),
      resident: Math.round(gateway.residentMib()),
    })
    console.log(JSON.stringify(readings.at(-1)))
  }
  assert(lostToCrashes < calls / 2, 'Most calls were lost to crashes')
  assert.equal(await gateway.stop(), 0)

  // The first two readings are warm-up.
  for (const measure of ['held', 'resident'] as const) {
    const [early, late] = [readings.slice(2, 6), readings.slice(6)].map((half) =>
      Math.max(...half.map((reading) => reading[measure])),
    )
    assert(late! - early! <= MAX_GROWTH_MIB[measure], `Memory (${measure}) grew from ${early} to ${late} MiB`)
  }
  console.log('Memory is flat')
}
