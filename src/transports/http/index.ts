export type { VerifiedBody } from './content.js'
export {
  type MiddlewareOptions,
  type NodeMiddlewareOptions,
  refusalResponse,
  verifiedRequest,
} from './guard.js'
export { honoMiddleware } from './hono.js'
export { keepRawBody } from '../../internal/http/node-body.js'
export { expressMiddleware, fastifyHook, nodeHandler } from './node-middleware.js'
export {
  type RequestResult,
  type SignRequestOptions,
  type VerifiedRequest,
  type VerifyRequestOptions,
  signRequest,
  verifyRequest,
} from './request.js'
export type { ResponseOptions } from './response-signer.js'
export { type ResponseResult, signResponse, verifyResponse } from './response.js'
export {
  type SignedFetch,
  type SignedFetchOptions,
  UnverifiedResponseError,
  createSignedFetch,
} from './signed-fetch.js'
