export { CanonicalSerializationError } from '../../canonical/error.js'
export { parseAdvisory } from './parse.js'
export * from './schema.js'
export {
  AdvisorySerializationError,
  HASH_FIELD_SEPARATOR,
  computeDecisionHash,
  serializeAdvisory,
} from './serialize.js'
