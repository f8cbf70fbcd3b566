import { once } from 'node:events'
import { describe, expect, test } from 'vitest'
import { script, startOnTerminal } from '../../cli/terminal-program.js'
import { findProgram } from '../../support/programs.js'
import { owner } from './people.js'

/** Types each of `turns` once the screen shows its cue, and gives all that the screen showed. */
async function type(command: string, ...turns: [cue: string, keys: string | Buffer][]) {
  const { alice, env } = await owner()
  const child = startOnTerminal(command, {
    env: { ...env, SEALWIRE_VAULT_HOME: alice.home, SHELL: findProgram('bash') },
  })
  let screen = ''
  child.stdin.on('error', () => {})
  child.stdout.on('data', (chunk) => (screen += chunk))
  const closed = once(child, 'close')
  let seen = 0
  for (const [cue, keys] of turns) {
    await expect.poll(() => screen.slice(seen), { timeout: 10_000 }).toContain(cue)
    seen = screen.length
    child.stdin.write(keys)
  }
  const [code] = await closed
  return { alice, code, screen }
}

describe.skipIf(!script)('at a keyboard', () => {
  // A terminal's own line editing would cut a line at 4,095 bytes.
  const long = `hunter2${'x'.repeat(100_000)}`

  test.each([
    ['set A', 'hunter3\x7f2 é🙂\b\r', 'hunter2 é'],
    ['set A', 'wrong\x1b[D\r\x15hunter2\r\n\r\x7f\tsecond\u2028line\r', 'hunter2\n\tsecond\u2028line'],
    ['set A', `${long}\r`, long],
    ['set A', Buffer.from('hunter\xa3\x7f2', 'latin1'), 'hunter2'],
    ['set --raw A', ' hunter2', ' hunter2'],
    ['set A --file /dev/stdin', 'hunter2\r', 'hunter2'],
    ['import -', 'A=hunter2\rB=1', 'hunter2'],
  ])('vault %s shows nothing of a secret (%#)', async (command, keys, value) => {
    const { alice, code, screen } = await type(`sealwire vault ${command}`, [
      'Ctrl-D',
      Buffer.concat([Buffer.from(keys), Buffer.of(4)]),
    ])
    expect([code, await alice.say(['get', 'A'])]).toEqual([0, value])
    expect(screen).not.toContain('hunter')
  })

  test.each([
    ['an arrow key', Buffer.from('hunter\x1b[D2\rmore\x04'), 'control key'],
    ['a paste with Ctrl-D in it', Buffer.from('hunter\x042\x04'), 'control key'],
    ['a paste over the limit', Buffer.from(`${'hunter2\r'.repeat(2_200_000)}\x04`), 'larger than'],
    ['Latin-1', Buffer.from('hunter\xe9\x04', 'latin1'), 'UTF-8'],
  ])('%s is refused', async (_, keys, reason) => {
    const { alice, code, screen } = await type('sealwire vault set A', ['Ctrl-D', keys])
    expect([code, screen.includes(reason), screen.includes('hunter')]).toEqual([2, true, false])
    expect(await alice.say(['list'])).toBe('')
  })

  test('Ctrl-C stores nothing, and the terminal shows typing again', async () => {
    const line = 'trap : INT; sealwire vault set A; echo status $?; stty -a'
    const { alice, screen } = await type(line, ['Ctrl-D', 'hunter2\r\x03'])
    expect(screen).toContain('status 130')
    expect(screen).toMatch(/ echo /)
    expect(await alice.say(['list'])).toBe('')
  })

  test('typing goes on unseen after Ctrl-Z and fg', async () => {
    const line = 'set -m; sealwire vault set A; echo paused $?; fg'
    const { alice, screen } = await type(line, ['Ctrl-D', 'hun\x1a'], ['Ctrl-D', 'ter2\x04'])
    expect(screen).toContain('paused 148')
    expect(screen).not.toContain('ter2')
    expect(await alice.say(['get', 'A'])).toBe('hunter2')
  })
})
