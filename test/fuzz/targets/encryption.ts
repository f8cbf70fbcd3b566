import type { Target } from '../campaign.js'

export const encryptionTargets = async (): Promise<Target[]> => []
