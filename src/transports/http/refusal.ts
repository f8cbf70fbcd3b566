import type { Rejection } from '../../binding/index.js'
import { refusalAnswer, toResponse } from '../../internal/http/answer.js'

/** What the middleware answers to a refused request: 401, 403 if the policy refused it, 413, or 503 when it may be sent again. */
export function refusalResponse(rejection: Rejection): Response {
  return toResponse(refusalAnswer(rejection))
}
