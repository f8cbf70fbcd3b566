export { type Rfc9421Options, rfc9421 } from './scheme.js'
