import { expect, test } from 'vitest'
import { runExample } from '../../support/run-example.js'

const linesOf = async (name: string) => (await runExample(name)).trim().split('\n')

test('examples/http.ts runs', async () => {
  expect(await linesOf('http')).toEqual([
    'signed: {"ordered":"tea","by":"shop"}',
    'not allowed: 403',
    'unsigned: 401',
    'another body: 401',
    'genuine: 200',
    'replayed: 401',
  ])
})

test('examples/http-streams.ts runs', async () => {
  expect(await linesOf('http-streams')).toEqual(['Hello', ', ', 'world'])
})
