export type McpErrorCode = never
