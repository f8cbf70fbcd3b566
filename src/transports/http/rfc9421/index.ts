export { type Rfc9421Options, rfc9421 } from './scheme.js'
export { KEY_DIRECTORY_PATH } from './web-bot-auth/agent.js'
export { type WebBotAuthOptions, webBotAuth } from './web-bot-auth/scheme.js'
export { type KeyDirectoryOptions, serveKeyDirectory } from './web-bot-auth/serve-directory.js'
