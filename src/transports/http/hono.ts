import { Guard, type MiddlewareOptions, refusalResponse } from './guard.js'
import { describeRequest } from './request.js'
import { signWith } from './response.js'

export interface HonoContext {
  req: { raw: Request }
  finalized: boolean
  get res(): Response
  set res(response: Response | undefined)
}

export type HonoMiddleware = (
  context: HonoContext,
  next: () => Promise<void>,
) => Promise<Response | undefined>

/** Verifies requests and signs responses in a Hono app, on any runtime. */
export function honoMiddleware(options: MiddlewareOptions): HonoMiddleware {
  const guard = new Guard(options)
  return async (context, next) => {
    if (guard.hasPassed(context)) return void (await next())
    const { raw } = context.req
    const result = await guard.requests.verify(describeRequest(raw, raw.url))
    if (!result.ok) return refusalResponse(result)
    guard.mark(context, result)
    await next()
    if (!guard.responses || !context.finalized) return undefined
    const response = context.res
    // Hono would copy the old response's headers over those of the signed one, or of its error page.
    context.res = undefined
    context.res = await signWith(guard.responses, response, result)
    return undefined
  }
}
