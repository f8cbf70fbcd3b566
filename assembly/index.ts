// The core takes and returns numbers only. The host lays out scratch memory from `scratchStart()` and leaves
// 64 spare bytes after each region, because vector loops read and write whole blocks.
import { CRC_HEADROOM } from './crc32c'

export { updateCrc32c } from './crc32c'
export { compress, decompress, dictionaryIndex } from './dictionary'
export { decodeBinaryEnvelope, encodeBinaryEnvelope } from './envelope-binary'
export { canonicalEnvelope } from './envelope-canonical'
export { envelopeTable, locateFields } from './envelope-fields'
export { decodeJsonEnvelope } from './envelope-json'
export { decodeSignature } from './envelope-signature'
export { escapeText } from './escape'
export { checksumFrames, scanFault, scanFrames } from './frame'
export { canonicalizeJson, planJson } from './json-canonical'
export { renderJson } from './json-tape'
export { gatherAscii, gatherTexts } from './text'

export function scratchStart(): usize {
  return (__heap_base + CRC_HEADROOM + 63) & ~63
}
