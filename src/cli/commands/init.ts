import { rm } from 'node:fs/promises'
import { resolve } from 'node:path'
import { bareOrigin } from '../../internal/http/origin.js'
import { createFiles, jsonFileText } from '../../internal/node-files.js'
import { createKeyFiles } from '../../platform/node/index.js'
import { UsageError, defineCommand, defineGroup, integerOption } from '../command.js'
import { print } from '../terminal.js'

const PORT_OPTION = { value: 'N', default: '8080', help: 'The port to listen on' } as const

/** These become file names, and words of the commands that we print. */
function requireNames(id: string, caller: string): void {
  if (![id, caller].every((name) => /^\w[\w.-]{0,63}$/.test(name)))
    throw new UsageError("--id and --caller take up to 64 letters, digits, '_', '.' and '-'")
  if (id.toLowerCase() === caller.toLowerCase()) throw new UsageError('--id and --caller must differ')
}

function requireOrigin(text: string): string {
  const origin = bareOrigin(text)
  if (origin) return origin
  throw new UsageError('--upstream must be like http://127.0.0.1:3000, with no path')
}

/** Writes all of the files or none, and overwrites none. */
async function writeSetUp(ids: string[], configurations: Record<string, object>): Promise<void> {
  const texts = Object.entries(configurations).map(([file, json]) => [file, jsonFileText(json)] as const)
  const written: string[] = []
  try {
    await createFiles(Object.fromEntries(texts))
    written.push(...Object.keys(configurations))
    for (const id of ids) {
      // RFC 9421 finds a key by its id alone.
      const { keyFile, publicKeyFile } = await createKeyFiles(id, { keyId: `${id}-1` })
      written.push(keyFile, publicKeyFile!)
    }
  } catch (error) {
    await Promise.all(written.map((file) => rm(file)))
    throw new UsageError(
      `${(error as Error).message}. Nothing was written: use another folder or other names`,
    )
  }
  print(`Wrote ${written.join(', ')}`)
  print('Keep the .key files secret, and out of version control.')
}

/** An MCP client starts the command in another folder, and expands no variable. */
function absolute(file: string): string {
  const path = resolve(file)
  if (/^[\w/.-]+$/.test(path)) return path
  return process.platform === 'win32' ? `"${path}"` : `'${path.replaceAll("'", "'\\''")}'`
}

function printStep(task: string, command: string): void {
  for (const line of ['', task, `  ${command}`]) print(line)
}

const gateway = defineCommand({
  summary: 'Set up an MCP gateway and its first caller',
  usage: '[options]',
  details: 'It writes ID.json and two key pairs into this folder, and overwrites nothing.',
  example: 'sealwire init gateway --tool search --tool read_file',
  options: {
    id: { value: 'ID', default: 'gateway', help: "The gateway's name" },
    caller: { value: 'ID', default: 'agent', help: "The first caller's name" },
    tool: { value: 'NAME', multiple: true, help: 'A tool to allow; repeat for each (default: all)' },
    port: PORT_OPTION,
  },
  async run({ id, caller, tool, ...options }) {
    requireNames(id, caller)
    const port = integerOption('port', options.port, 1, 65_535)
    if (tool.some((name) => name.includes(',')))
      throw new UsageError('--tool takes one name: repeat it for each')
    const allowedTools = tool.length > 0 ? tool : '*'
    await writeSetUp([id, caller], {
      [`${id}.json`]: { key: `${id}.key`, port, callers: [{ key: `${caller}.pub` }], allowedTools },
    })
    if (allowedTools === '*')
      print(`${caller} may call every tool. To narrow that, list allowedTools in ${id}.json.`)
    printStep(
      "Start the gateway, with your MCP server's command in place of 'node server.js':",
      `sealwire gateway --config ${id}.json -- node server.js`,
    )
    printStep(
      'Give your MCP client this command as its stdio server:',
      `sealwire connect --key ${absolute(`${caller}.key`)} --peer-key ${absolute(`${id}.pub`)} http://127.0.0.1:${port}/mcp`,
    )
  },
})

const proxy = defineCommand({
  summary: 'Set up a proxy in front of an HTTP service, and one beside its first caller',
  usage: '[options]',
  details: 'It writes two configurations and two key pairs into this folder, and overwrites nothing.',
  example: 'sealwire init proxy --id orders --caller shop --upstream http://127.0.0.1:3000',
  options: {
    id: { value: 'ID', default: 'service', help: "The service's name" },
    caller: { value: 'ID', default: 'client', help: "The first caller's name" },
    upstream: { value: 'URL', default: 'http://127.0.0.1:3000', help: 'Where the service listens' },
    port: { ...PORT_OPTION, help: "The port in front of the service; the caller's proxy takes the next" },
  },
  async run({ id, caller, ...options }) {
    requireNames(id, caller)
    const port = integerOption('port', options.port, 1, 65_534)
    const upstream = requireOrigin(options.upstream)
    if (
      [port, port + 1].some((own) =>
        [`http://127.0.0.1:${own}`, `http://localhost:${own}`].includes(upstream),
      )
    )
      throw new UsageError(
        `The proxies take ports ${port} and ${port + 1}, and --upstream has one: give another --port`,
      )
    const service = { url: `http://127.0.0.1:${port}`, keys: [`${id}.pub`] }
    await writeSetUp([id, caller], {
      [`${id}.json`]: {
        key: `${id}.key`,
        port,
        upstream,
        callers: [{ key: `${caller}.pub` }],
        routes: [{ path: '/**' }],
      },
      [`${caller}.json`]: { key: `${caller}.key`, port: port + 1, service },
    })
    printStep(`Start the proxy that verifies, in front of ${upstream}:`, `sealwire proxy --config ${id}.json`)
    printStep('Start the proxy that signs, beside the caller:', `sealwire proxy --config ${caller}.json`)
    printStep('Call the service through both:', `curl http://127.0.0.1:${port + 1}/`)
  },
})

export default defineGroup({
  commands: { gateway, proxy },
  example: 'sealwire init gateway\nsealwire init proxy --upstream http://127.0.0.1:3000',
})
