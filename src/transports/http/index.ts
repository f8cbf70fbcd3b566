export { keepRawBody } from '../../internal/http/node-body.js'
export type { VerifiedBody } from './content.js'
export { type MiddlewareOptions, type NodeMiddlewareOptions, verifiedRequest } from './guard.js'
export { expressMiddleware, fastifyHook, nodeHandler } from './node-middleware.js'
export { type SignRequestOptions, signRequest } from './request-signer.js'
export {
  type RequestResult,
  type VerifiedRequest,
  type VerifyRequestOptions,
  verifyRequest,
} from './request-verifier.js'
export type { ResponseOptions } from './response-signer.js'
export { type ResponseResult, verifyResponse } from './response-verifier.js'
export { type SignedFetch, type SignedFetchOptions, createSignedFetch } from './signed-fetch.js'
export { UnverifiedResponseError } from './unverified.js'
export { fetchHandler, honoMiddleware, refusalResponse } from './web-middleware.js'
export { signResponse } from './web-response.js'
