import { BlockList } from 'node:net'
import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import {
  hasPublicName,
  isPublicAddress,
  publicFetch,
} from '../../../../src/transports/http/rfc9421/web-bot-auth/public-hosts.js'
import { DIRECTORY } from './support.js'

const words = (text: string) => text.trim().split(/\s+/)

test('only plainly public addresses pass', () => {
  const others = words(`
    0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 169.254.1.1 172.16.0.1 172.31.255.255 192.168.0.1
    192.0.0.8 198.19.0.1 224.0.0.1 255.255.255.255 0177.0.0.1 010.0.0.1 2130706433 1.1.1 1.1.1.1. 266.0.0.1 example.com
    :: ::1 fe80::1 fe80::1%eth0 fd00::1 ff02::1 ::ffff:10.0.0.1 ::ffff:a00:1 64:ff9b::a00:1 2002:a00:1:: 2001::1
    2001:db8::1 2606:zz::1 2606:1
  `)
  expect([...others, ''].filter(isPublicAddress)).toEqual([])
  const open = words(
    '1.1.1.1 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2606:4700::1 2001:4860::8',
  )
  expect(open.filter(isPublicAddress)).toEqual(open)
})

test("no address that Node's BlockList finds private passes", () => {
  const list = new BlockList()
  for (const range of words('10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.168.0.0/16'))
    list.addSubnet(range.split('/')[0]!, Number(range.split('/')[1]))
  list.addSubnet('fc00::', 6, 'ipv6')
  const property = fc.property(fc.ipV4(), fc.ipV6(), (four, six) => {
    expect(list.check(four) && isPublicAddress(four)).toBe(false)
    expect(list.check(six, 'ipv6') && isPublicAddress(six)).toBe(false)
  })
  fc.assert(property, { seed: 1, numRuns: 2000 })
})

test('a public name is no address, no local name, and has no port', () => {
  const hosts = words(
    'a.example a.example:8443 a.example. intranet a.localhost a.internal a.local 0x7f.1 1.1.1.1 [::1]',
  )
  expect(hosts.filter((host) => hasPublicName(`https://${host}/`))).toEqual(['a.example'])
})

test('nothing is fetched unless every address is public', async () => {
  const send = vi.fn(async () => new Response())
  for (const addresses of [[], ['10.0.0.1'], ['1.1.1.1', '::1']])
    await expect(publicFetch(send, async () => addresses)(DIRECTORY, {})).rejects.toThrow(/not public/)
  expect(send).not.toHaveBeenCalled()
  await publicFetch(send, async () => ['1.1.1.1'])(DIRECTORY, {})
  expect(send).toHaveBeenCalledOnce()
})
