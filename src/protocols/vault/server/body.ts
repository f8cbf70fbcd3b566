import type * as z from 'zod/mini'
import { withDeadline } from '../../../internal/deadline.js'
import { readAtMost } from '../../../internal/read-stream.js'
import { hasCode } from '../http.js'
import { parseShape, requireJson } from '../parse.js'
import { VaultHttpError } from './responses.js'

/** Closes the connection, which cannot be reused because the rest of the body is never read. */
const CLOSE = { connection: 'close' }

async function readBytes(request: Request, maxBytes: number, timeoutMs: number): Promise<Uint8Array> {
  let bytes: Uint8Array | undefined
  try {
    const isDeclaredTooLarge = Number(request.headers.get('content-length')) > maxBytes
    if (!isDeclaredTooLarge)
      bytes = await withDeadline(readAtMost(request.body, maxBytes), timeoutMs, 'The body')
  } catch (error) {
    throw hasCode(error, 'timeout')
      ? new VaultHttpError(408, error.message, CLOSE)
      : new VaultHttpError('bad_request', 'The body was cut short', CLOSE)
  }
  if (bytes) return bytes
  throw new VaultHttpError('too_large', `The body is larger than ${maxBytes} bytes`, CLOSE)
}

export async function readBody<T>(
  request: Request,
  shape: z.ZodMiniType<T>,
  maxBytes: number,
  timeoutMs: number,
): Promise<T> {
  const bytes = await readBytes(request, maxBytes, timeoutMs)
  try {
    return parseShape(shape, requireJson(bytes, 'The body'), 'The body')
  } catch (error) {
    throw hasCode(error, 'malformed') ? new VaultHttpError('bad_request', error.message) : error
  }
}
