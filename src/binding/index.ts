export { digestOf } from './digest.js'
