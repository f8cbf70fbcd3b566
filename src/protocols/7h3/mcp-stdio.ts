// 7h3's MCP wrapper over a pair of streams, with one envelope on each line.
import { SealwireError } from '../../errors.js'
import { tooLarge } from '../../internal/fault.js'
import { DEFAULT_MAX_BYTES, LARGEST_MESSAGE_BYTES } from '../../internal/limits.js'
import { LineSplitter } from '../../internal/lines.js'
import { optionChecker } from '../../internal/option-names.js'
import {
  type ErrorHook,
  invalidArgument,
  requireErrorHook,
  requireFunction,
  requireMaxBytes,
} from '../../internal/options.js'
import { SerialQueue } from '../../internal/serial-queue.js'
import { decodeUtf8, encodeUtf8 } from '../../internal/utf8.js'
import { decodeEnvelope } from './codec.js'
import { type McpHandle, type McpSend, type McpWire, OVERSIZED, internalErrorText } from './mcp-wire.js'

type Listener = (chunk: string | Uint8Array) => void

/** Node's `Readable`, by shape. */
export interface StdioInput {
  on(event: string, listener: Listener): unknown
  off(event: string, listener: Listener): unknown
  pause(): unknown
  resume(): unknown
}

/** Node's `Writable`, by shape. */
export interface StdioOutput {
  on(event: 'error', listener: () => void): unknown
  write(text: string, done: (error?: Error | null) => void): unknown
}

/** The two streams that carry 7h3's MCP messages, one on each line. */
export interface StdioOptions {
  input: StdioInput
  output: StdioOutput
  /** The longest line to read. Default 1 MiB. */
  maxBytes?: number
}

/** What `serveMcpOverStdio` takes. The streams default to this process's stdin and stdout. */
export interface StdioServerOptions extends Partial<StdioOptions> {
  /** Gets the errors that no client is told of. Default `console.error`. */
  onError?: ErrorHook
}

const STREAM_OPTIONS = { input: ['stdin'], output: ['stdout'], maxBytes: ['maxLineBytes'] }
const checkClientOptions = /* @__PURE__ */ optionChecker<StdioOptions>(STREAM_OPTIONS)
const checkServerOptions = /* @__PURE__ */ optionChecker<StdioServerOptions>({
  ...STREAM_OPTIONS,
  onError: [],
})

const closed = (): SealwireError => new SealwireError('closed', 'The stream to the MCP peer is closed')

interface Lines {
  write(wire: McpWire): Promise<void>
  close(): void
}

/** `onLine` gets `OVERSIZED` for a line that is too long, and empty text for one that is not UTF-8. */
function openLines(
  options: Partial<StdioOptions>,
  onLine: (line: McpWire) => void,
  onEnd?: () => void,
): Lines {
  const { input, output, maxBytes } = options
  if (typeof input?.on !== 'function' || typeof output?.write !== 'function')
    throw invalidArgument("input and output must be streams, such as a child process's stdout and stdin")
  const splitter = new LineSplitter(requireMaxBytes(maxBytes))
  const onData: Listener = (chunk) => {
    for (const line of splitter.push(typeof chunk === 'string' ? encodeUtf8(chunk) : chunk)) {
      const text = line ? decodeUtf8(line)?.trim() : OVERSIZED
      if (text !== '') onLine(text ?? '')
    }
  }
  function close(): void {
    input!.off('data', onData)
    input!.pause()
    onEnd?.()
  }
  input.on('data', onData)
  input.on('end', () => onData('\n'))
  for (const event of ['end', 'close', 'error']) input.on(event, close)
  // Without a listener, a broken pipe would end the process. The write reports it.
  output.on('error', () => {})
  return {
    close,
    write: (wire) =>
      new Promise((resolve, reject) => {
        if (typeof wire !== 'string')
          throw invalidArgument("stdio carries only text: use wireFormat 'compact' or 'json'")
        output.write(`${wire}\n`, (error) => (error ? reject(closed()) : resolve()))
      }),
  }
}

/** Serves `wrapMcpServer`'s function, by default on stdin and stdout. It answers in order, as 7h3's client expects. */
export function serveMcpOverStdio(handle: McpHandle, options: StdioServerOptions = {}): { close(): void } {
  requireFunction('handle', handle)
  checkServerOptions(options)
  const { process: own } = globalThis as { process?: { stdin: StdioInput; stdout: StdioOutput } }
  const { input = own?.stdin, output = own?.stdout } = options
  const onError = requireErrorHook(options.onError)
  const queue = new SerialQueue(onError)
  let isClosed = false

  async function answer(line: McpWire): Promise<void> {
    try {
      const reply = await handle(line).catch((error: unknown) => (onError(error), internalErrorText()))
      if (reply !== undefined) await lines.write(reply)
    } finally {
      if (queue.length === 1 && !isClosed) input!.resume()
    }
  }
  function onLine(line: McpWire): void {
    // Nothing more is read until these lines are answered, so a peer cannot pile up work.
    input!.pause()
    queue.add(() => answer(line))
  }
  const lines = openLines({ ...options, input, output }, onLine, () => (isClosed = true))
  return { close: lines.close }
}

/**
 * Makes a `send` for `wrapMcpClient` that talks over a pair of streams. Calls that are waiting fail as `closed` when
 * `input` ends.
 */
export function createStdioMcpClient(options: StdioOptions): { send: McpSend; close(): void } {
  checkClientOptions(options)
  /** By the request's `messageId`, oldest first. */
  const calls = new Map<string, { resolve(line: McpWire): void; reject(error: unknown): void }>()
  let isClosed = false

  /** For a line that cannot say whose it is. Servers answer in order. */
  function failOldest(error: SealwireError): void {
    const [id = ''] = calls.keys()
    calls.get(id)?.reject(error)
    calls.delete(id)
  }
  function onLine(line: McpWire): void {
    if (line === OVERSIZED) return failOldest(tooLarge(options.maxBytes ?? DEFAULT_MAX_BYTES).toError())
    if (line === internalErrorText())
      return failOldest(
        new SealwireError('request_failed', 'The MCP server could not sign or encrypt a reply: see its log'),
      )
    const body = decodeEnvelope(line, { maxBytes: LARGEST_MESSAGE_BYTES }).envelope?.body
    // A refusal may name no request. Servers answer in order, so it is taken for the oldest.
    const [id] = body && body.correlationId === undefined ? calls.keys() : [body?.correlationId]
    if (id === undefined) return
    calls.get(id)?.resolve(line)
    calls.delete(id)
  }
  const lines = openLines(options ?? {}, onLine, () => {
    isClosed = true
    for (const call of calls.values()) call.reject(closed())
  })

  const send: McpSend = async (wire, call) => {
    if (isClosed) throw closed()
    if (call?.isNotification) return lines.write(wire).then(() => undefined)
    const id = decodeEnvelope(wire, { maxBytes: LARGEST_MESSAGE_BYTES }).envelope?.header.messageId ?? ''
    return new Promise<McpWire>((resolve, reject) => {
      calls.set(id, { resolve, reject })
      call?.signal.addEventListener('abort', () => reject(closed()))
      lines.write(wire).catch(reject)
    }).finally(() => calls.delete(id))
  }
  return { send, close: lines.close }
}
