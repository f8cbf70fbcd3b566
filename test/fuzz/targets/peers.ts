import type { Target } from '../campaign.js'

export const peerTargets = async (): Promise<Target[]> => []
