export { createRateLimiter } from '../mcp/index.js'
