export { keepRawBody } from '../../internal/http/node-body.js'
export type { NodeRequest, NodeResponse } from '../../internal/http/node-types.js'
export type { VerifiedBody } from './content.js'
export type { GrantSource } from './grants.js'
export { type MiddlewareOptions, type NodeMiddlewareOptions, verifiedRequest } from './guard.js'
export type { RequestData } from './messages.js'
export {
  type FastifyReply,
  type FastifyRequest,
  expressMiddleware,
  fastifyHook,
  nodeHandler,
} from './node-middleware.js'
export { type SignRequestOptions, signHeaders, signRequest } from './request-signer.js'
export { type VerifyRequestOptions, verifyRequest } from './request-verifier.js'
export type { ResponseOptions } from './response-signer.js'
export { type ResponseResult, type VerifyResponseOptions, verifyResponse } from './response-verifier.js'
export type { HttpScheme, Scheme, SignatureFacts } from './scheme.js'
export {
  type SignedFetch,
  type SignedFetchInit,
  type SignedFetchOptions,
  createSignedFetch,
} from './signed-fetch.js'
export { UnverifiedResponseError } from './unverified.js'
export type { RequestRejection, RequestResult, VerifiedRequest } from './verified-request.js'
export { type HonoContext, fetchHandler, honoMiddleware, refusalResponse } from './web-middleware.js'
export { signResponse } from './web-response.js'
