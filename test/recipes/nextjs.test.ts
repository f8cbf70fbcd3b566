import { writeFileSync } from 'node:fs'
import { join, parse } from 'node:path'
import { signRequest } from 'sealwire/http'
import { expect, test } from 'vitest'
import { ROOT, freePort } from '../support/programs.js'
import { openRecipe } from './follow-page.js'

test('the Next.js recipe takes an order, and refuses a replay', async () => {
  const port = await freePort()
  const recipe = openRecipe('nextjs', { 3000: port }, { NEXT_TELEMETRY_DISABLED: '1' })
  // The packages are links, which must lie under Turbopack's root.
  const config = { turbopack: { root: parse(ROOT).root } }
  writeFileSync(join(recipe.path, 'next.config.mjs'), `export default ${JSON.stringify(config)}`)
  await recipe.follow()

  const order = new Request(`http://127.0.0.1:${port}/api/orders`, { method: 'POST', body: 'tea' })
  const signed = await signRequest(await recipe.senderOf('shop'), order, { recipient: 'orders' })
  expect((await fetch(signed.clone())).status).toBe(200)
  expect((await fetch(signed)).status).toBe(401)
})
