import { once } from 'node:events'
import { describe, expect, test } from 'vitest'
import { script, startOnTerminal } from '../../cli/terminal-program.js'
import { owner } from './people.js'

/** Types once the command has asked, and gives all that the screen showed. */
async function type(command: string, keys: string) {
  const { alice, env } = await owner()
  const child = startOnTerminal(command, { env: { ...env, SEALWIRE_VAULT_HOME: alice.home } })
  let screen = ''
  child.stdout.on('data', (chunk) => (screen += chunk))
  const closed = once(child, 'close')
  await expect.poll(() => screen, { timeout: 10_000 }).toContain('Ctrl-D')
  child.stdin.write(keys)
  const [code] = await closed
  return { alice, code, screen }
}

describe.skipIf(!script)('at a keyboard', () => {
  // A terminal's own line editing would cut a line at 4,095 bytes.
  const long = `hunter2${'x'.repeat(5000)}`

  test.each([
    ['set A', 'hunter3\x7f2 é\r', 'hunter2 é'],
    ['set A', 'hunter2\r\tsecond line\r', 'hunter2\n\tsecond line'],
    ['set A', `${long}\r`, long],
    ['import -', 'A=hunter2\r', 'hunter2'],
  ])('vault %s shows nothing of a secret (%#)', async (command, keys, value) => {
    const { alice, code, screen } = await type(`sealwire vault ${command}`, `${keys}\x04`)
    expect([code, await alice.say(['get', 'A'])]).toEqual([0, value])
    expect(screen).not.toContain('hunter')
  })

  test('Ctrl-C stores nothing, and the terminal shows typing again', async () => {
    const line = 'trap : INT; sealwire vault set A; echo status $?; stty -a'
    const { alice, screen } = await type(line, 'hunter2\r\x03')
    expect(screen).toContain('status 130')
    expect(screen).toMatch(/ echo /)
    expect(await alice.say(['list'])).toBe('')
  })
})
