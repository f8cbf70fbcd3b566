import { requireManifest } from '#required'
import { type CallToolResult, McpServer } from '@modelcontextprotocol/server'
import { serveStdio } from '@modelcontextprotocol/server/stdio'
import { z } from 'zod'
import { readEd25519Key, readSecret } from '../../crypto/key-formats.js'
import { generateKeyPair, generateSecret } from '../../crypto/keys.js'
import { type ErrorHook, invalidArgument } from '../../internal/options.js'
import { createSender } from '../../messaging/sender.js'
import { decodeEnvelope, validateEnvelope } from '../../protocols/7h3/codec.js'
import { verifyEnvelopeEd25519, verifyEnvelopeHmac } from '../../protocols/7h3/signing.js'
import { serverCode } from './server-code.js'

const { version } = requireManifest() as { version: string }

const VARIABLES = { secret: 'AIP_SECRET', privateKey: 'AIP_PRIVATE_KEY', publicKey: 'AIP_PUBLIC_KEY' }
const WARNING =
  "This key is now part of the conversation. For production, make one with 'sealwire keygen', which shows it to nobody."

const signingMethod = z.enum(['hmac', 'ed25519'])
const idInCode = z.string().regex(/^[\w.@:-]{1,256}$/, 'must be 1 to 256 letters, digits or any of . _ @ : -')
const keyInput = (name: keyof typeof VARIABLES): z.ZodOptional<z.ZodString> =>
  z.string().optional().describe(`Better left out, to use the server's ${VARIABLES[name]} variable`)

const SIGN_INPUT = z.object({
  senderAgentId: z.string(),
  content: z.string(),
  signingMethod,
  secret: keyInput('secret'),
  privateKey: keyInput('privateKey'),
  recipientAgentId: z.string().optional(),
  keyId: z.string().default('k1'),
})
const VERIFY_INPUT = z.object({
  envelopeJson: z.string(),
  signingMethod,
  secret: keyInput('secret'),
  publicKey: keyInput('publicKey'),
})
const WRAP_INPUT = z.object({
  serverAgentId: idInCode,
  clientAgentId: idInCode.default('mcp-client'),
  transport: z.enum(['stdio', 'http']).default('stdio'),
  signingMethod: signingMethod.default('hmac'),
})

function keyFrom<Name extends keyof typeof VARIABLES>(input: { [key in Name]?: string }, name: Name): string {
  const key = input[name] ?? process.env[VARIABLES[name]]
  if (key) return key
  throw invalidArgument(`Give ${name}, or set ${VARIABLES[name]} in this server's environment`)
}

async function sign(input: z.output<typeof SIGN_INPUT>): Promise<unknown> {
  const { senderAgentId: id, recipientAgentId: recipient, content, keyId } = input
  const key =
    input.signingMethod === 'hmac'
      ? ({ alg: 'HS256', keyId, secret: keyFrom(input, 'secret') } as const)
      : ({ alg: 'ED25519', keyId, privateKey: keyFrom(input, 'privateKey') } as const)
  return JSON.parse(
    await createSender({ id, key, format: 'json' }).sign({ recipient, intent: 'TASK', content }),
  ) as unknown
}

async function verify(input: z.output<typeof VERIFY_INPUT>): Promise<unknown> {
  const isHmac = input.signingMethod === 'hmac'
  const key = keyFrom(input, isHmac ? 'secret' : 'publicKey')
  // An unfit key is the caller's mistake, and must not pass for a bad signature.
  if (isHmac) readSecret(key, true)
  else readEd25519Key(key, 'public')
  const { envelope, diagnostics } = decodeEnvelope(input.envelopeJson)
  const signatureValid =
    envelope !== null && (await (isHmac ? verifyEnvelopeHmac : verifyEnvelopeEd25519)(envelope, key))
  const validationErrors = envelope ? validateEnvelope(envelope) : diagnostics
  const passes = signatureValid && validationErrors.every(({ level }) => level !== 'error')
  return { signatureValid, validationErrors, result: passes ? 'PASS' : 'FAIL' }
}

function createToolServer(): McpServer {
  const server = new McpServer({ name: 'sealwire', version })
  function offer<Input>(
    name: string,
    description: string,
    inputSchema: z.ZodType<Input>,
    run: (input: Input) => unknown,
  ): void {
    const annotations = { readOnlyHint: true, openWorldHint: false }
    server.registerTool(
      name,
      { description, inputSchema, annotations },
      async (input): Promise<CallToolResult> => {
        try {
          const output = await run(input)
          const text = typeof output === 'string' ? output : JSON.stringify(output, undefined, 2)
          return { content: [{ type: 'text', text }] }
        } catch (error) {
          return { content: [{ type: 'text', text: `Error: ${(error as Error).message}` }], isError: true }
        }
      },
    )
  }

  offer('aip_generate_secret', 'Make a random 256-bit HMAC secret.', z.object({}), () => ({
    secret: generateSecret(),
    envVar: VARIABLES.secret,
    warning: WARNING,
  }))
  offer('aip_generate_keypair', 'Make an Ed25519 key pair.', z.object({}), async () => ({
    ...(await generateKeyPair()),
    envVars: { privateKey: VARIABLES.privateKey, publicKey: VARIABLES.publicKey },
    warning: WARNING,
  }))
  offer(
    'aip_wrap_mcp_server',
    'Write a TypeScript MCP server that takes only signed messages.',
    WRAP_INPUT,
    serverCode,
  )
  offer('aip_sign', 'Sign content as a TASK envelope that is valid for one minute.', SIGN_INPUT, sign)
  offer(
    'aip_verify',
    "Check an envelope's signature, fields and expiry. It does not check the recipient, or detect a replay.",
    VERIFY_INPUT,
    verify,
  )
  return server
}

export function serveTools(onError: ErrorHook): void {
  serveStdio(createToolServer, { onerror: onError })
}
