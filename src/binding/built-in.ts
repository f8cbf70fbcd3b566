// The bindings of Sealwire's own transports. They differ from users' bindings only in their names, which have no
// dot. Each name is part of a wire format.
import { type Binding, createBinding } from './binding.js'

export const httpRequestBinding: Binding = /* @__PURE__ */ createBinding('http-request/1')
export const httpResponseBinding: Binding = /* @__PURE__ */ createBinding('http-response/1')
export const webSocketBinding: Binding = /* @__PURE__ */ createBinding('ws')
export const grpcBinding: Binding = /* @__PURE__ */ createBinding('grpc')
export const mcpBinding: Binding = /* @__PURE__ */ createBinding('mcp')

export const queueBinding = (topic: string | undefined): Binding =>
  createBinding(topic === undefined ? 'queue' : `queue:${topic}`)
