import OpenAI from 'openai'
import { createSignedFetch } from 'sealwire/http'
import { expect, test } from 'vitest'
import { freePort } from '../support/programs.js'
import { openRecipe } from './follow-page.js'

test('the OpenAI recipe streams an answer, and refuses a prompt that was changed', async () => {
  const port = await freePort()
  const recipe = openRecipe('openai', { 3000: port })
  await recipe.follow()

  const sender = await recipe.senderOf('agent')
  /** The prompt "Greet me" arrives as `arriving`. */
  function ask(arriving: string) {
    const signedFetch = createSignedFetch({
      sender,
      recipient: 'model',
      verifyResponses: false,
      fetch: async (request) =>
        fetch(request, { body: (await request.text()).replace('Greet me', arriving) }),
    })
    const openai = new OpenAI({
      baseURL: `http://127.0.0.1:${port}/v1`,
      apiKey: 'unused',
      fetch: signedFetch,
    })
    const messages = [{ role: 'user' as const, content: 'Greet me' }]
    return openai.chat.completions.create({ model: 'local', messages, stream: true }).asResponse()
  }
  expect(await (await ask('Greet me')).text()).toContain('[DONE]')
  await expect(ask('Greet us')).rejects.toMatchObject({ status: 401 })
})
