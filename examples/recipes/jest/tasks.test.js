import { createTestPair } from 'sealwire/testing'

test('a task is accepted once', async () => {
  const { client, server } = await createTestPair()
  const wire = await client.sender.sign({ recipient: server.id, intent: 'TASK', content: 'report 7' })

  expect(await server.receiver.receive(wire)).toMatchObject({ ok: true })
  expect(await server.receiver.receive(wire)).toMatchObject({ code: 'replayed' })
})
