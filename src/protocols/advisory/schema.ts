import { z } from 'zod'

/** Matches a `decision_hash`: 64 hex digits in lower case. */
export const DECISION_HASH_REGEX = /^[a-f0-9]{64}$/

/** The Zod schema of an advisory's `role`. */
export const AdvisoryRoleSchema = z.enum(['Translator', 'Sentinel', 'Guide'])
/** The Zod schema of an advisory's `check`. */
export const AdvisoryCheckSchema = z.enum([
  'circular_logic',
  'coercion_trap',
  'axiom_drift',
  'axiom_regression',
])
/** The Zod schema of an advisory's `result`. */
export const AdvisoryResultSchema = z.enum(['PASS', 'WARN', 'BLOCK'])
/** The Zod schema of an advisory's `severity`. */
export const AdvisorySeveritySchema = z.enum(['LOW', 'MED', 'HIGH'])

/** The Zod schema of a whole advisory. All eight fields are required, and any other is refused. */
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

/** The role that issued an advisory. */
export type AdvisoryRole = z.infer<typeof AdvisoryRoleSchema>
/** The check that an advisory reports on. */
export type AdvisoryCheck = z.infer<typeof AdvisoryCheckSchema>
/** The verdict of an advisory's check. */
export type AdvisoryResult = z.infer<typeof AdvisoryResultSchema>
/** How serious an advisory's finding is. */
export type AdvisorySeverity = z.infer<typeof AdvisorySeveritySchema>
/** One of Colibri's advisories: the verdict of a check, with its evidence and a recommendation. */
export type Advisory = z.infer<typeof AdvisorySchema>
