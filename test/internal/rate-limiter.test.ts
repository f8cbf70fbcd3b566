import { createRateLimiter } from 'sealwire/mcp'
import { expect, test } from 'vitest'

function limiter(options: object) {
  const clock = { nowMs: 1000 }
  const { consume } = createRateLimiter({ limit: 2, windowMs: 100, now: () => clock.nowMs, ...options })
  return { clock, consume }
}

test('allows the limit in each window, key by key, and says when to retry', () => {
  const { clock, consume } = limiter({})
  expect([consume('a'), consume('a'), consume('b')]).toEqual(Array(3).fill({ allowed: true }))
  clock.nowMs += 40
  expect(consume('a')).toEqual({ allowed: false, retryAfterMs: 60 })
  clock.nowMs += 60
  expect(['a', 'a', 'a'].map((key) => consume(key).allowed)).toEqual([true, true, false])
})

test('a flood of keys frees no blocked key and shuts out no new one', () => {
  const { consume } = limiter({ maxKeys: 10 })
  consume('blocked')
  consume('blocked')
  for (let key = 0; key < 10_000; key++) expect(consume(String(key)).allowed).toBe(true)
  expect(consume('blocked').allowed).toBe(false)
})

test('holds no more than maxKeys blocks, and refuses until one ends', () => {
  const { clock, consume } = limiter({ limit: 1, maxKeys: 10 })
  const allowed = Array.from({ length: 1000 }, (_, key) => consume(String(key))).filter((one) => one.allowed)
  expect(allowed).toHaveLength(10)
  clock.nowMs += 100
  expect(consume('new').allowed).toBe(true)
})

test.each([{ limit: 0 }, { limit: '5' }, { windowMs: NaN }, { maxKeys: 0 }])('refuses %j', (options) => {
  expect(() => limiter(options)).toThrow(Object.keys(options)[0])
})
