// Settings that are valid, but are unlikely to do what their author meant.
import { parseJson } from '../../internal/json.js'
import { isRecord } from '../../internal/options.js'
import { SEPARATOR } from '../../mcp/gateway/catalog.js'
import type { Hub } from '../../mcp/gateway/hub.js'
import { type GatewayConfig, passedVariables } from '../config.js'
import { type Parties, privateKeyWarnings } from '../parties.js'

/** Each tool's definition as JSON, by the name that clients see. */
export type Tools = Map<string, string>

export async function toolsAt(hub: Hub): Promise<Tools | undefined> {
  const tools = await hub.catalog.list('tools/list')
  return hub.catalog.knows('tools/list')
    ? new Map([...tools].map(([name, { text }]) => [name, text]))
    : undefined
}

export const rulesOf = (config: GatewayConfig): [string, unknown][] =>
  [config, ...config.callers].flatMap(({ toolRules = {} }) => Object.entries(toolRules))

export function missingTool(name: string, tools: Tools): string {
  const renamed = [...tools.keys()].filter((other) => other.endsWith(SEPARATOR + name))
  return `No server has the tool '${name}'${renamed.length > 0 ? `. It may be ${renamed.join(' or ')}` : ''}`
}

const argumentsIn = (schema: unknown): string[] =>
  isRecord(schema) && isRecord(schema.properties) ? Object.keys(schema.properties) : []

/** A rule with a misspelt tool or argument restricts nothing. */
export function ruleWarnings(config: GatewayConfig, tools: Tools): string[] {
  const warnings = rulesOf(config).flatMap(([name, rule]) => {
    if (!tools.has(name)) return [missingTool(name, tools)]
    const known = argumentsIn((parseJson(tools.get(name)) as { inputSchema?: unknown }).inputSchema)
    return argumentsIn(rule)
      .filter((argument) => known.length > 0 && !known.includes(argument))
      .map((argument) => `The rule for '${name}' restricts '${argument}', which that tool does not take`)
  })
  return [...new Set(warnings)]
}

export function settingWarnings(config: GatewayConfig, parties: Parties): string[] {
  const unset = [...passedVariables(config)].filter((name) => process.env[name] === undefined)
  return [
    ...unset.map((name) => `passEnv names ${name}, which is not set`),
    ...privateKeyWarnings(config, parties),
  ]
}
