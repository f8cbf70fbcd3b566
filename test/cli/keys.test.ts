import { generateSecret } from 'sealwire'
import { expect, test } from 'vitest'
import { workspace } from './workspace.js'

const { sealwire, write } = workspace()
const secret = generateSecret()

test('takes a secret from the environment, and the same from a file with a line end', async () => {
  const env = { SEALWIRE_KEY: secret }
  const { stdout } = await sealwire('sign --alg HS256 --id a --raw', 'hello', env)
  write('secret.txt', `${secret}\r\n`)
  expect((await sealwire('verify --alg HS256 --key secret.txt --from a --raw', stdout)).stdout).toBe(
    'hello\n',
  )
  expect((await sealwire('verify --alg HS256', stdout, env)).stderr).toContain('give --from')
  expect((await sealwire('sign')).stderr).toContain('set $SEALWIRE_KEY')
})

test('a missing key points to the help', async () => {
  expect((await sealwire('sign')).stderr).toContain("See 'sealwire sign --help'")
})
