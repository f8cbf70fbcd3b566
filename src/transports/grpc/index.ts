export { type ClientInterceptor, type ClientInterceptorOptions, createClientInterceptor } from './client.js'
export type { GrpcModule } from './library.js'
export {
  type ServerInterceptor,
  type ServerInterceptorOptions,
  createServerInterceptor,
  verifiedEnvelope,
} from './server.js'
export { addSignedService } from './service.js'
