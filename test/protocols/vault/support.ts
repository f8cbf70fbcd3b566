import { getRequestListener } from '@hono/node-server'
import { createPrivateKey, generateKeyPairSync, randomBytes, randomUUID, sign } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { createSqliteVaultStorage } from 'sealwire/node'
import { SCHEME_ID, createMemoryVaultState, createVaultClient, generateIdentity } from 'sealwire/vault'
import { createVaultServer } from 'sealwire/vault/server'
import { onTestFinished } from 'vitest'
import { startCli } from '../../support/cli.js'
import { testFolder } from '../../support/folder.js'

/** Never resolved: every client of a `Vault` gets its `fetch`. */
export const ORIGIN = 'https://vault.invalid'

export const b64 = (bytes: Uint8Array) => Buffer.from(bytes).toString('base64')
export const fromB64 = (text: string) => new Uint8Array(Buffer.from(text, 'base64'))
export const noise = (length: number) => b64(randomBytes(length))
export const failure = (work: Promise<unknown>) =>
  work.then(
    () => 'no failure',
    (error) => error.code,
  )

export interface Exchange {
  /** The last part of the path, such as `pull`. */
  operation: string
  url: string
  body: any
  headers: Headers
  /** Passes the request on to the real server. */
  forward(): Promise<Response>
}

/** Stands between a client and the server. Giving nothing lets the request through. */
export type Meddler = (exchange: Exchange) => unknown

/** A real server on a real database, called in this process. */
export function startVault(options: object = {}, path = join(testFolder(), 'vault.db')) {
  const storage = createSqliteVaultStorage(path)
  onTestFinished(() => storage.close())
  const server = createVaultServer({ storage, ...options })

  function member(clientOptions: any = {}) {
    const identity = clientOptions.identity ?? generateIdentity(ORIGIN)
    const state = clientOptions.state ?? createMemoryVaultState()
    const line = { meddle: undefined as Meddler | undefined, sent: [] as Exchange[] }
    const fetch = async (url: string, init: any) => {
      const exchange = {
        operation: url.split('/').at(-1)!,
        url,
        body: init.body && JSON.parse(init.body),
        headers: new Headers(init.headers),
        forward: () => server.fetch(new Request(url, init)),
      }
      line.sent.push(exchange)
      const answer = await line.meddle?.(exchange)
      return answer instanceof Response ? answer : exchange.forward()
    }
    const client = createVaultClient<any>({ ...clientOptions, identity, state, fetch })
    const count = (operation: string) => line.sent.filter((sent) => sent.operation === operation).length
    return Object.assign(line, { client, identity, state, count })
  }

  /** A repository, and `size` members who have all joined it. */
  async function team(
    size: number,
    data: unknown = {},
    clientOptions: object = {},
    createOptions: object = {},
  ) {
    const owner = member(clientOptions)
    const repo = await owner.client.create(data, createOptions)
    const members = [Object.assign(owner, { repo, id: await owner.client.memberId() })]
    while (members.length < size) {
      const joiner = member(clientOptions)
      const invitation = await repo.invite(await joiner.client.inviteRequest())
      members.push(
        Object.assign(joiner, {
          repo: await joiner.client.join(invitation),
          id: await joiner.client.memberId(),
        }),
      )
    }
    return members
  }

  async function send(route: string, body?: unknown, token?: string) {
    const response = await server.fetch(
      new Request(ORIGIN + route, {
        method: body === undefined ? 'GET' : 'POST',
        body: typeof body === 'string' || body instanceof Uint8Array ? body : JSON.stringify(body),
        headers: token ? { authorization: `Bearer ${token}` } : {},
      } as RequestInit),
    )
    return { status: response.status, headers: response.headers, json: (await response.json()) as any }
  }

  async function signedChallenge(keys: RawKeys) {
    const { nonce } = (await send('/api/auth/keypair/challenge', { ed25519PublicKey: keys.id })).json
    return { ed25519PublicKey: keys.id, nonce, signature: keys.sign(fromB64(nonce)) }
  }
  const redeem = (body: unknown) => send('/api/auth/keypair/token', body)
  const logIn = async (keys: RawKeys) => (await redeem(await signedChallenge(keys))).json.token as string

  /** A repository at version 1 of epoch 0, made with bare requests. The first of `people` owns it. */
  async function rawRepo(size = 1, repoId: string = randomUUID(), extra: object = {}) {
    const people = Array.from({ length: size }, rawKeys)
    const token = await logIn(people[0])
    const created = await send('/v1/repos', creation(people[0], repoId, extra), token)
    const call = (operation: string, fields: object, as = token) =>
      send(`/v1/repos/${encodeURIComponent(repoId)}/${operation}`, { repoId, ...fields }, as)
    for (const person of people.slice(1)) await call('add-member', { member: person.entry(0) })
    const envelope = (payloadVersion: number, keyEpoch = 0) => rawEnvelope(repoId, payloadVersion, keyEpoch)
    return {
      people,
      token,
      repoId,
      created,
      call,
      envelope,
      state: async () => (await call('pull', { knownPayloadVersion: 0 })).json,
      push: (version: number, fields: object = {}, as = token) =>
        call('push', { envelope: envelope(version), expectedPayloadVersion: version - 1, ...fields }, as),
      /** Removes the last of `people`, as seen at version 1. */
      removal: () => ({
        removedMemberId: people.at(-1)!.id,
        rotatedEnvelope: envelope(2, 1),
        rewrappedMembers: people.slice(0, -1).map((person) => person.entry(1)),
        newKeyEpoch: 1,
      }),
    }
  }

  /** Puts a stranger on the roster at epoch 0 with a bare request, as a rogue member could. */
  async function addUninvited({ sent, repo }: { sent: Exchange[]; repo: { id: string } }) {
    const token = sent.at(-1)!.headers.get('authorization')!.slice('Bearer '.length)
    const stranger = rawKeys()
    await send(`/v1/repos/${repo.id}/add-member`, { repoId: repo.id, member: stranger.entry(0) }, token)
    return stranger.id
  }

  return { path, storage, server, member, team, addUninvited, send, signedChallenge, redeem, logIn, rawRepo }
}

export type RawKeys = ReturnType<typeof rawKeys>

/** Keys from `node:crypto`. The server cannot tell noise from a real wrap. */
export function rawKeys() {
  const { privateKey, publicKey } = generateKeyPairSync('ed25519', {
    publicKeyEncoding: { type: 'spki', format: 'der' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  })
  const id = b64(publicKey.subarray(-32))
  const x25519PublicKey = noise(32)
  return {
    id,
    sign: (bytes: Uint8Array) => b64(sign(null, bytes, createPrivateKey(privateKey))),
    entry: (keyEpoch: number) => ({
      ed25519PublicKey: id,
      x25519PublicKey,
      wrappedDataKey: {
        schemeId: SCHEME_ID,
        ephemeralPublicKey: noise(32),
        iv: noise(12),
        ciphertext: noise(48),
      },
      keyEpoch,
    }),
  }
}

export function rawEnvelope(repoId: string, payloadVersion: number, keyEpoch: number) {
  return { repoId, payloadVersion, keyEpoch, iv: noise(12), ciphertext: noise(40) }
}

export function creation(owner: RawKeys, repoId: string = randomUUID(), extra: object = {}) {
  return {
    manifest: {
      repoId,
      schemeId: SCHEME_ID,
      keyEpoch: 0,
      payloadVersion: 1,
      members: [owner.entry(0)],
      ...extra,
    },
    initialEnvelope: rawEnvelope(repoId, 1, 0),
  }
}

/** Changes the JSON of the server's answers to one operation. */
export function rewrite(operation: string, change: (json: any) => unknown): Meddler {
  return async (exchange) => {
    if (exchange.operation !== operation) return undefined
    const json = await (await exchange.forward()).json()
    return Response.json((await change(json)) ?? json)
  }
}

/** Meddles with the next request of one operation alone. */
export function next(operation: string, meddle: Meddler): Meddler {
  let isSpent = false
  return (exchange) => {
    if (isSpent || exchange.operation !== operation) return undefined
    isSpent = true
    return meddle(exchange)
  }
}

/** Serves a fetch handler on a free loopback port. */
export async function listen(handler: (request: Request) => Response | Promise<Response>) {
  const server = createServer(getRequestListener(handler, { overrideGlobalObjects: false }))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close().closeAllConnections())
  return `http://127.0.0.1:${(server.address() as any).port}`
}

/** The built `sealwire vault serve`. */
export async function serveCommand(database: string, ...args: string[]) {
  const child = startCli(['vault', 'serve', '--db', database, '--port', '0', ...args])
  const closed = once(child, 'close')
  onTestFinished(async () => void (child.kill('SIGKILL'), await closed))
  let output = ''
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk))
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), closed])
  const url = /^Listening on (\S+)$/.exec(line)?.[1]
  if (!url) throw new Error(`The server did not start: ${output}`)
  return { url, child, closed, output: () => output }
}
