// The bindings of Sealwire's own transports. Their names have no dot, so no user's binding can have one of them.
// Each name is part of a wire format. gRPC's records share its capability, and their content tells them apart.
import { type Binding, createBinding } from './binding.js'

export {
  accept,
  dateFault,
  hold,
  longestLifeMs,
  refuseVerified,
  requirePolicy,
  useUp,
} from './other-signatures.js'

export const httpRequestBinding: Binding = /* @__PURE__ */ createBinding('http-request/1')
export const httpResponseBinding: Binding = /* @__PURE__ */ createBinding('http-response/1')
export const httpStreamBinding: Binding = /* @__PURE__ */ createBinding('http-stream/1')
export const webSocketBinding: Binding = /* @__PURE__ */ createBinding('ws')
export const grpcBinding: Binding = /* @__PURE__ */ createBinding('grpc')
export const mcpBinding: Binding = /* @__PURE__ */ createBinding('mcp')

export const queueBinding = (topic: string | undefined): Binding =>
  createBinding(topic === undefined ? 'queue' : `queue:${topic}`)
