import { isUnanswered } from '../../src/protocols/vault/http.js'
import { CHECKS } from './checks.js'
import { Probe } from './probe.js'
import { Scenario } from './scenario.js'

export interface CheckResult {
  section: number
  name: string
  /** Missing if the check passed. */
  failure?: string
}

/** Always gives a result for every check. Once the server stops answering, the rest fail unsent. */
export async function checkVaultServer(server: string, timeoutMs: number): Promise<CheckResult[]> {
  const scenario = new Scenario(new Probe(server, timeoutMs))
  const results: CheckResult[] = []
  let isSilent = false
  for (const { section, name, run } of CHECKS) {
    try {
      if (isSilent) throw new Error('not run, since the server does not answer')
      await run(scenario)
      results.push({ section, name })
    } catch (error) {
      isSilent ||= isUnanswered(error)
      results.push({ section, name, failure: (error as Error).message })
    }
  }
  return results
}
