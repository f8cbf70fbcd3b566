import { refusalAnswer, toResponse } from '../../internal/http/answer.js'
import type { Rejection } from '../../messaging/result.js'

/** What the middleware answers to a refused request: 401, 413, or 503 when it may be sent again. */
export function refusalResponse(rejection: Rejection): Response {
  return toResponse(refusalAnswer(rejection))
}
