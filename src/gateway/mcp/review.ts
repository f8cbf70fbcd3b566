// `--check` and `--approve`: what a configuration allows, beside what its servers offer.
import { existsSync } from 'node:fs'
import { type ErrorHook, invalidArgument } from '../../internal/options.js'
import { fail, responseText } from '../../mcp/gateway/answer.js'
import { GATEWAY_INFO, LEGACY_VERSIONS } from '../../mcp/gateway/eras.js'
import { Hub, type Owner } from '../../mcp/gateway/hub.js'
import { hasSessions, readLimits } from '../../mcp/gateway/options.js'
import { METHOD_NOT_FOUND, isRequest } from '../../mcp/json-rpc.js'
import { checkCallAudit } from '../audit.js'
import type { CallerSettings, GatewayConfig } from '../config.js'
import { Log } from '../log.js'
import { Shutdown } from '../shutdown.js'
import { openReplayStore } from '../stores.js'
import type { ApprovedTools, CallerSummary, GatewaySummary } from '../types.js'
import { writeWarnings } from '../write-check.js'
import { loadAuthority } from './authority.js'
import { type Pins, pinOf, pinProblem, readPins, writePins } from './pins.js'
import { settingsByCaller, settingsOf, toolRulesOf } from './rights.js'
import { cannotStart, serversOf } from './servers.js'
import { type Tools, missingTool, ruleWarnings, settingWarnings, toolsAt } from './warnings.js'

type Command = readonly string[] | undefined

const ignore: ErrorHook = () => {}

/** A server may offer some tools only to a client that can do these things. */
const ABLE_CLIENT: Owner = {
  introduction: JSON.stringify({
    protocolVersion: LEGACY_VERSIONS[0],
    clientInfo: GATEWAY_INFO,
    capabilities: {
      roots: {},
      sampling: {},
      elicitation: { form: {}, url: {} },
      tasks: { requests: { sampling: { createMessage: {} }, elicitation: { create: {} } } },
    },
  }),
  hear(upstream, call, message) {
    if (isRequest(call))
      void upstream.send(responseText(message.get('id')!, fail(METHOD_NOT_FOUND, 'This is only a check')))
  },
}

/** Starts the servers for as long as it takes to read their tools. Gives nothing if there are none to start. */
async function toolsOf(config: GatewayConfig, command: Command): Promise<Tools | undefined> {
  const servers = serversOf(config, command)
  if (servers.size === 0) return undefined
  const settings = { servers, limits: readLimits(config), onError: ignore }
  const hub = new Hub(settings, hasSessions(config.isolation) ? ABLE_CLIENT : undefined)
  try {
    for (const failure of await hub.start()) throw cannotStart(failure, command)
    const tools = await toolsAt(hub)
    if (!tools) throw invalidArgument('A server did not give its list of tools')
    return tools
  } finally {
    await hub.close()
  }
}

function warningsOf(config: GatewayConfig, callers: CallerSummary[], tools: Tools, pins?: Pins): string[] {
  const named = [config, ...callers].flatMap(({ allowedTools }) => (allowedTools === '*' ? [] : allowedTools))
  const missing = named.filter((name) => !tools.has(name)).map((name) => missingTool(name, tools))
  const withheld = [...tools].flatMap(([name, text]) => {
    const problem = pins && pinProblem(pins, name, text)
    return problem ? [`Tool '${name}' is withheld, because it ${problem}`] : []
  })
  return [...new Set([...missing, ...ruleWarnings(config, tools)]), ...withheld]
}

export async function summarise(config: GatewayConfig, command: Command): Promise<GatewaySummary> {
  const { host, port, allowedMethods, rateLimit, isolation, pinnedTools } = config
  readLimits(config)
  const { parties, policies } = await loadAuthority(config, {
    replay: await openReplayStore('memory', new Shutdown(undefined, ignore), ignore),
    hasSessions: hasSessions(isolation),
    log: new Log(ignore),
  })
  await checkCallAudit(config)

  function describe(id: string, settings: CallerSettings, needsGrant: boolean): CallerSummary {
    const listed = (family: string, list: CallerSettings['allowedPrompts'] = '*'): typeof list | undefined =>
      !needsGrant && policies.get(id)!.own.allowsFamily(family) ? list : undefined
    const toolRules = [...new Set(toolRulesOf(config, settings).map(([tool]) => tool))]
    const details = {
      allowedMethods: settings.allowedMethods,
      allowedResources: listed('resources', settings.allowedResources),
      allowedPrompts: listed('prompts', settings.allowedPrompts),
      allowRoots: settings.allowRoots,
      rateLimit: settings.rateLimit,
      toolRules: toolRules.length > 0 ? toolRules : undefined,
      needsGrantFrom: needsGrant ? parties.grants!.roots : undefined,
    }
    const given = Object.entries(details).filter(([, value]) => value !== undefined)
    return { id, allowedTools: settings.allowedTools!, ...Object.fromEntries(given) }
  }
  const callers = [
    ...[...settingsByCaller(config, parties)].map(([id, settings]) => describe(id, settings, false)),
    ...(parties.grants?.delegates ?? []).map((id) => describe(id, settingsOf(config), true)),
  ]
  const ofSettings = [...settingWarnings(config, parties), ...writeWarnings(config)]
  const tools = await toolsOf(config, command).catch((error: Error) => {
    // They may be why a server did not start.
    error.message = [error.message, ...ofSettings].join('. ')
    throw error
  })
  const pins = pinnedTools === undefined ? undefined : await readPins(pinnedTools)
  const warnings = [...ofSettings, ...(tools ? warningsOf(config, callers, tools, pins) : [])]
  const found = tools ? { tools: [...tools.keys()], warnings } : warnings.length > 0 && { warnings }
  return { id: parties.id, host, port, isolation, callers, allowedMethods, rateLimit, ...found }
}

export async function approve(config: GatewayConfig, command: Command): Promise<ApprovedTools> {
  const file = config.pinnedTools
  if (file === undefined)
    throw invalidArgument('Set pinnedTools to the name of the file for the approved tools')
  const earlier: Pins = existsSync(file) ? await readPins(file) : new Map()
  const tools = await toolsOf(config, command)
  if (!tools) throw invalidArgument("Give the server's command, or set servers")
  await writePins(file, new Map([...tools].map(([name, text]) => [name, pinOf(text)])))
  const differing = [...tools].filter(([name, text]) => pinProblem(earlier, name, text)).map(([name]) => name)
  return {
    file,
    added: differing.filter((name) => !earlier.has(name)),
    changed: differing.filter((name) => earlier.has(name)),
    removed: [...earlier.keys()].filter((name) => !tools.has(name)),
  }
}
