import { crc32c as nativeCrc32c } from '@node-rs/crc32'
import sheetJs from 'crc-32/crc32c.js'
import { createCRC32 } from 'hash-wasm'
import { randomBytes } from 'node:crypto'
import { crc32c } from 'sealwire/frame'
import type { Comparison, Contender } from '../comparison.js'
import { eachOf } from '../jobs.js'
import { sizeLabel } from '../messages.js'

const hasher = await createCRC32(0x82f63b78)

const asNumber = (sum: unknown): number =>
  typeof sum === 'number' ? sum >>> 0 : Buffer.from(sum as Uint8Array).readUInt32BE()

const summing = (bytes: number, checksum: (input: Buffer) => unknown): Contender =>
  eachOf(() => ({
    inputs: Array.from({ length: Math.max(2, Math.min(2048, 2 ** 19 / bytes)) }, () => randomBytes(bytes)),
    operation: (input) => checksum(input) !== undefined,
    isRight: (_, __, input) => asNumber(checksum(input)) === nativeCrc32c(input),
  }))

export default [64, 256, 512, 1024, 4096, 65_536, 2 ** 20].map((bytes) => ({
  work: `crc32c, ${sizeLabel(bytes)}`,
  ours: summing(bytes, crc32c),
  peers: {
    '@node-rs/crc32': summing(bytes, (input) => nativeCrc32c(input)),
    'hash-wasm': summing(bytes, (input) => hasher.init().update(input).digest('binary')),
    'crc-32': summing(bytes, (input) => sheetJs.buf(input)),
  },
  target: bytes >= 65_536 ? 2 : 1,
})) satisfies Comparison[]
