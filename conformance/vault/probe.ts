// Speaks to the server under test with none of the client's retries or judgement.
import { decodeBase64 } from '../../src/internal/base64.js'
import { decodeUtf8 } from '../../src/internal/utf8.js'
import { type Transport, exchange } from '../../src/protocols/vault/http.js'
import { Member, generateIdentity } from '../../src/protocols/vault/identity.js'
import { requireJson } from '../../src/protocols/vault/parse.js'

/** A server may send anything, so each check looks only at the fields that it is about. */
export interface Answer {
  status: number
  text: string
  /** Throws unless the status is 200 and the body is JSON. */
  field(name: string): unknown
}

export interface Redemption {
  ed25519PublicKey: string
  nonce: string
  signature: string
}

export function expect(condition: unknown, failure: string): asserts condition {
  if (!condition) throw new Error(failure)
}

export function expectStatus({ status }: Answer, wanted: number): void {
  expect(status === wanted, `expected status ${wanted}, got ${status}`)
}

export function expectRefusal({ status }: Answer): void {
  expect(status >= 400, `expected status 400 or above, got ${status}`)
}

export function expectFields(answer: Answer, wanted: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(wanted))
    expect(answer.field(name) === value, `expected ${name} to be ${JSON.stringify(value)}`)
}

/** The probe sends its requests itself, so the identity's own host is never used. */
export function throwawayMember(): Member {
  return new Member(generateIdentity('https://unused.invalid'))
}

export class Probe {
  readonly #server: string
  readonly #transport: Transport

  constructor(server: string, timeoutMs: number) {
    this.#server = server
    this.#transport = { fetch, timeoutMs }
  }

  async send(path: string, request: object | undefined, token?: string): Promise<Answer> {
    const { status, body } = await exchange(
      this.#transport,
      this.#server + path,
      JSON.stringify(request),
      token,
    )
    const answer: Answer = {
      status,
      text: decodeUtf8(body) ?? '',
      field(name) {
        expectStatus(answer, 200)
        return (requireJson(body, 'the answer') as Record<string, unknown> | null)?.[name]
      },
    }
    return answer
  }

  async challenge(member: Member): Promise<string> {
    const answer = await this.send('/api/auth/keypair/challenge', { ed25519PublicKey: await member.id() })
    const nonce = answer.field('nonce')
    expect(typeof nonce === 'string' && decodeBase64(nonce), 'the nonce is not padded base64')
    return nonce
  }

  async sign(member: Member, nonce: string, signed: Uint8Array = decodeBase64(nonce)!): Promise<Redemption> {
    return { ed25519PublicKey: await member.id(), nonce, signature: await member.signNonce(signed) }
  }

  redeem(redemption: Redemption): Promise<Answer> {
    return this.send('/api/auth/keypair/token', redemption)
  }

  async token(redemption: Redemption): Promise<string> {
    const token = (await this.redeem(redemption)).field('token')
    expect(
      typeof token === 'string' && /^[ -~]+$/.test(token),
      'the token is not a string that fits a header',
    )
    return token
  }

  async logIn(member: Member): Promise<string> {
    return this.token(await this.sign(member, await this.challenge(member)))
  }
}
