import { expect, test } from 'vitest'
import { rootGrant } from '../protocols/delegation/support.js'
import { current, describeWithOld, old } from './releases.js'

describeWithOld('grants', () => {
  test('0.1.0 refuses a request that was signed with a grant, instead of ignoring the grant', async () => {
    const [near, far] = [await current.load('sealwire/http'), await old.load('sealwire/http')]
    const { sender } = await current.party('client', 'server', 'HS256')
    const { receiver } = await old.party('server', 'client', 'HS256')
    const verdicts = []
    for (const grant of [undefined, await rootGrant({ subject: 'client' })]) {
      const request = new Request('https://server.example/orders/7')
      const signed = await near.signRequest(sender, request, { recipient: 'server', grant })
      verdicts.push((await far.verifyRequest(receiver, signed)).code)
    }
    expect(verdicts).toEqual([undefined, 'binding_mismatch'])
  })
})
