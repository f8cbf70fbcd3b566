export {
  GRPC_METADATA_KEY,
  type GrpcCall,
  type GrpcMetadata,
  type GrpcResult,
  type SignGrpcOptions,
  type VerifyGrpcOptions,
  signGrpcCall,
  verifyGrpcCall,
  withGrpcVerification,
} from './grpc.js'
export { type McpClient, type McpClientOptions, wrapMcpClient } from './mcp-client.js'
export {
  type HttpMcpClientOptions,
  type HttpMcpHandlerOptions,
  createHttpMcpClient,
  createHttpMcpHandler,
} from './mcp-http.js'
export { type McpHandler, type McpServerOptions, wrapMcpServer } from './mcp-server.js'
export {
  type StdioOptions,
  type StdioServerOptions,
  createStdioMcpClient,
  serveMcpOverStdio,
} from './mcp-stdio.js'
export type { JsonRpcRequest, JsonRpcResponse, McpCall, McpHandle, McpSend, McpWire } from './mcp-wire.js'
export type { SignOptions, VerifyOptions } from './plain.js'
export {
  type QueueBatchResult,
  type QueueResult,
  type SignQueueOptions,
  signQueueMessage,
  verifyQueueBatch,
  verifyQueueMessage,
} from './queue.js'
export {
  RESPONSE_HEADER,
  type ResponseResult,
  type SignResponseOptions,
  type VerifyResponseOptions,
  signResponse,
  verifyResponse,
} from './response.js'
export { type ProtectedWebSocket, type WebSocketOptions, wrapWebSocket } from './websocket.js'
