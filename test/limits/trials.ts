import { CONNECTED_JOBS } from './connected-jobs.js'
import { JOBS } from './jobs.js'
import { STATED_LIMITS } from './stated-limits.js'
import type { Trial } from './trial.js'

export const TRIALS: Record<string, Trial> = { ...STATED_LIMITS, ...JOBS, ...CONNECTED_JOBS }
