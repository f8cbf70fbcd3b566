export {
  type RateDecision,
  type RateLimiter,
  type RateLimiterOptions,
  createRateLimiter,
} from '../internal/rate-limiter.js'
export type { GatewayAuditEvent, GatewayOptions } from './gateway/options.js'
export type { PolicyContext, PolicyEvent } from './gateway/policy.js'
export { type GatewayRuntime, createAipMcpGatewayRuntime } from './gateway/runtime.js'
export { type SignedTransport, type SignedTransportOptions, signedTransport } from './signed-transport.js'
export { withAuthInfo } from './with-auth-info.js'
