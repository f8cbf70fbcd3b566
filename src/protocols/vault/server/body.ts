import type * as z from 'zod/mini'
import { withDeadline } from '../../../internal/deadline.js'
import { readAtMost } from '../../../internal/read-stream.js'
import { hasCode } from '../http.js'
import { requireJson, parseShape } from '../parse.js'
import { Refusal } from './refusal.js'

/** The rest of the body is never read, so the connection cannot be used again. */
const CLOSE = { connection: 'close' }

async function readBytes(request: Request, maxBytes: number, timeoutMs: number): Promise<Uint8Array> {
  const bytes =
    Number(request.headers.get('content-length')) > maxBytes
      ? undefined
      : await withDeadline(readAtMost(request.body, maxBytes), timeoutMs, 'The body').catch(
          (error: unknown) => {
            throw hasCode(error, 'timeout')
              ? new Refusal(408, error.message, CLOSE)
              : new Refusal('bad_request', 'The body was cut short', CLOSE)
          },
        )
  if (bytes) return bytes
  throw new Refusal('too_large', `The body is larger than ${maxBytes} bytes`, CLOSE)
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
    throw hasCode(error, 'malformed') ? new Refusal('bad_request', error.message) : error
  }
}
