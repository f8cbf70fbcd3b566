import { z } from 'zod'

export const DECISION_HASH_REGEX = /^[a-f0-9]{64}$/

export const AdvisoryRoleSchema = z.enum(['Translator', 'Sentinel', 'Guide'])
export const AdvisoryCheckSchema = z.enum([
  'circular_logic',
  'coercion_trap',
  'axiom_drift',
  'axiom_regression',
])
export const AdvisoryResultSchema = z.enum(['PASS', 'WARN', 'BLOCK'])
export const AdvisorySeveritySchema = z.enum(['LOW', 'MED', 'HIGH'])

/** All eight fields are required, and any other is refused. */
export const AdvisorySchema = z.strictObject({
  role: AdvisoryRoleSchema,
  check: AdvisoryCheckSchema,
  result: AdvisoryResultSchema,
  severity: AdvisorySeveritySchema,
  evidence: z.array(z.unknown()),
  recommendation: z.string(),
  decision_hash: z.string().regex(DECISION_HASH_REGEX),
  /** A Lamport counter, not a time. */
  timestamp_logical: z.bigint().nonnegative(),
})

export type AdvisoryRole = z.infer<typeof AdvisoryRoleSchema>
export type AdvisoryCheck = z.infer<typeof AdvisoryCheckSchema>
export type AdvisoryResult = z.infer<typeof AdvisoryResultSchema>
export type AdvisorySeverity = z.infer<typeof AdvisorySeveritySchema>
export type Advisory = z.infer<typeof AdvisorySchema>
