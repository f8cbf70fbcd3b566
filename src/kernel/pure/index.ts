import { decodeBase64Url } from '../../internal/base64.js'
import { quoteString } from '../../internal/json-text.js'
import type { Kernel } from '../kernel.js'
import { crc32c } from './crc32c.js'
import { decodeBinaryEnvelope, encodeBinaryEnvelope } from './envelope-binary.js'
import { canonicalEnvelope } from './envelope-canonical.js'
import { decodeJsonEnvelope } from './envelope-json.js'
import { scanFrames, sealFrames } from './frame.js'
import { decodeTexts } from './text.js'

export const pureKernel: Kernel = {
  core: undefined,
  crc32c,
  scanFrames,
  sealFrames,
  decodeTexts,
  quoteText: quoteString,
  decodeBinaryEnvelope,
  decodeJsonEnvelope,
  encodeBinaryEnvelope,
  canonicalEnvelope,
  canonicalUntouchedEnvelope: canonicalEnvelope,
  signatureOfEnvelope: ({ signature }) => decodeBase64Url(signature!.value),
}
