import { invalidArgument } from '../../internal/options.js'
import type { AllowedTools, GatewayConfig } from '../config.js'
import { type Parties, loadParties } from '../parties.js'

export interface McpParties extends Parties {
  toolsOf: Map<string, AllowedTools>
}

export async function loadMcpParties(config: GatewayConfig): Promise<McpParties> {
  const parties = await loadParties(config)
  const toolsOf = new Map<string, AllowedTools>()
  for (const [index, { sender }] of parties.callerKeys.entries()) {
    const tools = config.callers[index]!.allowedTools ?? config.allowedTools
    // A caller is listed twice while its key is rotated.
    if (JSON.stringify(toolsOf.get(sender) ?? tools) !== JSON.stringify(tools))
      throw invalidArgument(`Caller ${sender} is listed twice with different allowedTools`)
    toolsOf.set(sender, tools)
  }
  return { ...parties, toolsOf }
}
