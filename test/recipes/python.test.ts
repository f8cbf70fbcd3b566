import { signRequest } from 'sealwire/http'
import { expect, test, vi } from 'vitest'
import { findProgram, freePort, freePortPair } from '../support/programs.js'
import { openRecipe } from './follow-page.js'

test.skipIf(!findProgram('python3') || !findProgram('curl'))(
  'the Python recipe takes an order, and refuses a replay',
  async () => {
    const port = await vi.waitFor(freePortPair)
    const recipe = openRecipe('python', { 3000: await freePort(), 8080: port, 8081: port + 1 })
    await recipe.follow()

    const order = new Request(`http://127.0.0.1:${port}/orders`, { method: 'POST', body: 'milk' })
    const signed = await signRequest(await recipe.senderOf('shop'), order, { recipient: 'orders' })
    expect(await (await fetch(signed.clone())).text()).toBe('shop ordered milk\n')
    expect((await fetch(signed)).status).toBe(401)
  },
)
