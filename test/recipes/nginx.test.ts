import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { signRequest } from 'sealwire/http'
import { expect, test } from 'vitest'
import { nginxPath, startNginx } from '../support/nginx.js'
import { ROOT, freePort } from '../support/programs.js'
import { openRecipe, withPorts } from './follow-page.js'

test.skipIf(!nginxPath)('the nginx recipe takes an order, and refuses a replay', async () => {
  const ports = { 3000: await freePort() }
  const location = readFileSync(join(ROOT, 'examples/recipes/nginx/orders.conf'), 'utf8')
  const origin = await startNginx(withPorts(location, ports))
  const recipe = openRecipe('nginx', { ...ports, 8080: Number(new URL(origin).port) })
  await recipe.follow()

  const order = new Request(`${origin}/api/orders`, { method: 'POST' })
  const signed = await signRequest(await recipe.senderOf('shop'), order, { recipient: 'orders' })
  expect((await fetch(signed.clone())).status).toBe(200)
  expect((await fetch(signed)).status).toBe(401)
})
