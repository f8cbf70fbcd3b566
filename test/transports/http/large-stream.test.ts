import { fork } from 'node:child_process'
import { once } from 'node:events'
import { expect, onTestFinished, test } from 'vitest'

async function start(...args: string[]) {
  const child = fork(new URL('large-stream.ts', import.meta.url), args, {
    execArgv: ['--expose-gc', '--import', 'tsx'],
  })
  onTestFinished(() => void child.kill())
  return (await once(child, 'message'))[0]
}

test.each(['down', 'up'])(
  '1 GiB goes %s with under 64 MiB of extra memory on each side',
  async (direction) => {
    const { bytes, client, server } = await start(direction, `http://127.0.0.1:${await start(direction)}`)
    expect(bytes).toBe(2 ** 30)
    expect(Math.max(client, server)).toBeLessThan(64)
  },
)
