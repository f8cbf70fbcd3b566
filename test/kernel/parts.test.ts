import { useBackend } from 'sealwire'
import { expect, test } from 'vitest'
import { dictionaryKernel, jsonKernel } from '../../src/kernel/parts.js'

// A part that fails to load falls back without a word, and the tests of both backends would then compare it with itself.
test.each([dictionaryKernel, jsonKernel])('each part runs on WebAssembly by default (%#)', (part) => {
  const byDefault = part()
  useBackend('pure')
  expect(part()).not.toBe(byDefault)
  useBackend('wasm')
  expect(part()).toBe(byDefault)
})
