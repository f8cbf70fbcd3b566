import { expect, test } from 'vitest'
import { freePort } from '../support/programs.js'
import { openRecipe } from './follow-page.js'

test('the Stripe recipe handles an event once, and refuses one that was changed', async () => {
  const recipe = openRecipe('stripe', { 3000: await freePort() })
  await recipe.follow()

  // Stripe signs a retry afresh.
  expect(await recipe.run('npx tsx send.ts')).toEqual(['204', '204', '401'])
  expect(recipe.log().match(/handled.*/g)).toEqual(['handled evt_1: invoice.paid'])
})
