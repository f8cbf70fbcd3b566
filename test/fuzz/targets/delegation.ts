import type { Target } from '../campaign.js'

export const delegationTargets = async (): Promise<Target[]> => []
