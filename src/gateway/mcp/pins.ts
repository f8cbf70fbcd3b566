// Pinned tools: a file holds what a model is told of each tool, as someone has approved it.
import { existsSync } from 'node:fs'
import { rename, writeFile } from 'node:fs/promises'
import { isDeepStrictEqual } from 'node:util'
import { BoundedMap } from '../../internal/bounded-map.js'
import { ambiguityIn } from '../../internal/json-members.js'
import { jsonFileText, readJsonFile, systemReason } from '../../internal/node-files.js'
import { invalidArgument, isRecord } from '../../internal/options.js'
import { toLegacyTool } from '../../mcp/gateway/eras.js'

/** By the tool's name. */
export type Pins = Map<string, unknown>

const PINS_VERSION = 1
const PINNED = ['title', 'description', 'inputSchema', 'outputSchema', 'annotations', 'icons', '_meta']
const MAX_FILE_BYTES = 32 * 1_048_576
const MAX_DEPTH = 256

/** In the earlier era's spelling, so that one approval serves clients of both. */
export function pinOf(definition: string): unknown {
  if (ambiguityIn(definition, MAX_DEPTH)) return undefined
  const tool = JSON.parse(toLegacyTool(definition)) as Record<string, unknown>
  return Object.fromEntries(PINNED.filter((name) => name in tool).map((name) => [name, tool[name]]))
}

export async function readPins(file: string): Promise<Pins> {
  if (!existsSync(file))
    throw invalidArgument(`${file} is missing: write it with 'sealwire gateway --approve'`)
  const version = { field: 'sealwirePins', supported: PINS_VERSION }
  const json = await readJsonFile(file, { version, maxBytes: MAX_FILE_BYTES })
  if (isRecord(json) && json.sealwirePins === PINS_VERSION && isRecord(json.tools))
    return new Map(Object.entries(json.tools))
  throw invalidArgument(`${file} is not a file from 'sealwire gateway --approve'`)
}

export async function writePins(file: string, pins: Pins): Promise<void> {
  try {
    // A gateway that reloads meanwhile reads the old file or the new one, and never half.
    await writeFile(
      `${file}.new`,
      jsonFileText({ sealwirePins: PINS_VERSION, tools: Object.fromEntries(pins) }),
    )
    await rename(`${file}.new`, file)
  } catch (error) {
    throw invalidArgument(`Cannot write ${file}: ${systemReason(error)}`)
  }
}

/** Says why a tool is withheld, if it is. */
export function pinProblem(pins: Pins, tool: string, definition: string): string | undefined {
  if (!pins.has(tool)) return 'is new'
  return isDeepStrictEqual(pins.get(tool), pinOf(definition))
    ? undefined
    : 'has changed since it was approved'
}

/** `onWithheld` hears once of each definition. */
export function pinChecker(
  pins: Pins,
  onWithheld: (tool: string, problem: string) => void,
): (tool: string, definition: string) => boolean {
  const verdicts = new BoundedMap<string, { definition: string; isApproved: boolean }>(10_000)
  return (tool, definition) => {
    const known = verdicts.get(tool)
    if (known?.definition === definition) return known.isApproved
    const problem = pinProblem(pins, tool, definition)
    verdicts.set(tool, { definition, isApproved: !problem })
    if (problem) onWithheld(tool, problem)
    return !problem
  }
}
