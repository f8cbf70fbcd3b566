import fc from 'fast-check'
import { expect, test } from 'vitest'
import { senderHeaderValue } from '../../../src/gateway/proxy/headers.js'
import { closedPath, parsePattern } from '../../../src/gateway/proxy/pattern.js'
import { Routes } from '../../../src/gateway/proxy/routes.js'
import { type Glob, matchesGlob } from '../../../src/internal/http/glob.js'
import { normalisePath } from '../../../src/internal/http/path.js'

const SEEDED = { seed: 15, numRuns: 2000 }
const joined = (...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 8 }).map((list) => `/${list.join('')}`)
const paths = joined(
  ...'/ / / . .. admin ADMIN %61dmin x ; %2e %2F %5c %25 %20 %3F %23 % \\ %E2%80%A8'.split(' '),
)

test.each([
  ['/', '/'],
  ['//a///b/', '/a/b/'],
  ['/a/./b/../c', '/a/c'],
  ['/a/b/%2e%2E', '/a/'],
  ['/%61%2Db%40%C3%A9;v=1', '/a-b%40%C3%A9;v=1'],
  ['/100%25', '/100%25'],
])('%s is forwarded as %s', (path, text) => expect(normalisePath(path)?.text).toBe(text))

test.each(
  '* a http://host/ /.. /a/../.. /a%2Fb /a\\b /public/..%5Cadmin /a/..;/b /a/..%20/b /%252e /%00 /%0a /%zz /%c0%af /a#b /é'.split(
    ' ',
  ),
)('%s is refused', (path) => expect(normalisePath(path)).toBeUndefined())

test('a forwarded path is final: no second reading changes it', () => {
  fc.assert(
    fc.property(paths, (path) => {
      const normal = normalisePath(path)
      if (!normal) return
      expect(normalisePath(normal.text)).toMatchObject({ text: normal.text, segments: normal.segments })
      expect(new URL(normal.text, 'http://service').pathname).toBe(normal.text)
      expect(decodeURIComponent(normal.text).split('/').filter(Boolean)).toEqual(normal.segments)
    }),
    SEEDED,
  )
})

test('no admitted path is /admin to a service that ignores case, parameters or an escaped query', () => {
  const routes = new Routes([{ path: '/admin/**', senders: [] }, { path: '/**' }])
  fc.assert(
    fc.property(paths, (path) => {
      const normal = normalisePath(path)
      if (!normal || typeof routes.admit('shop', 'GET', normal) === 'string') return
      const seen = decodeURIComponent(normal.text).replace(/;[^/]*/g, '')
      expect(seen).not.toMatch(/^\/+admin[\s.]*($|[/?#])/i)
    }),
    SEEDED,
  )
})

test('a pattern matches what the same regular expression does', () => {
  fc.assert(
    fc.property(joined('/', 'a', 'b', '*', '/**'), joined('/', 'a', 'b'), (text, path) => {
      const pattern = parsePattern(text)
      if (typeof pattern === 'string') return void expect(text).toMatch(/\*[^/]*\*/)
      const parts = text.split('/').filter(Boolean)
      const source = parts.map((part) => (part === '**' ? '(/.*)?' : `/${part.replace('*', '[^/]*')}`))
      const { segments } = normalisePath(path)!
      const expected = new RegExp(`^${source.join('')}$`).test(segments.map((name) => `/${name}`).join(''))
      expect(matchesGlob(pattern, closedPath(segments))).toBe(expected)
    }),
    SEEDED,
  )
})

test('a pattern may be written with or without escapes', () => {
  for (const text of ['/café menu', '/caf%C3%A9%20menu'])
    expect(matchesGlob(parsePattern(text) as Glob, closedPath(['café menu']))).toBe(true)
})

test('long paths take linear time', () => {
  const routes = new Routes([{ path: '/*a/*a/**' }])
  const startMs = performance.now()
  for (const piece of ['%20', '.', '/a', ';', '/a/..', '%20.'])
    expect(routes.admit('shop', 'GET', normalisePath(`/b${piece.repeat(100_000)}b`)!)).toMatch('No route')
  expect(performance.now() - startMs).toBeLessThan(5000)
})

test("any sender's id survives its header", () => {
  fc.assert(
    fc.property(fc.string({ unit: 'binary' }), (id) => {
      expect(senderHeaderValue(id)).toMatch(/^[!-~]*$/)
      expect(decodeURIComponent(senderHeaderValue(id))).toBe(id)
    }),
    SEEDED,
  )
})
