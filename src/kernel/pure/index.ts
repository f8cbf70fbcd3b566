import type { Kernel } from '../kernel.js'
import { crc32c } from './crc32c.js'
import { compress, decompress } from './dictionary.js'
import { decodeBinaryEnvelope, encodeBinaryEnvelope } from './envelope-binary.js'
import { canonicalEnvelope } from './envelope-canonical.js'
import { decodeJsonEnvelope } from './envelope-json.js'
import { scanFrames, sealFrames } from './frame.js'
import { canonicalizeJson } from './json-canonical.js'
import { renderJson, renderJsonText } from './json-tape.js'
import { decodeTexts } from './text.js'

export const pureKernel: Kernel = {
  backend: 'pure',
  crc32c,
  scanFrames,
  sealFrames,
  decodeTexts,
  decodeBinaryEnvelope,
  decodeJsonEnvelope,
  encodeBinaryEnvelope,
  canonicalEnvelope,
  canonicalUntouchedEnvelope: canonicalEnvelope,
  compress,
  decompress,
  canonicalizeJson,
  renderJson,
  renderJsonText,
}
