// The old release and the working tree behind one interface, reached only through public entries and the command.
import { execFile, spawn } from 'node:child_process'
import { generateKeyPairSync, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { pathToFileURL } from 'node:url'
import { promisify } from 'node:util'
import { describe, onTestFinished } from 'vitest'
import { ROOT } from '../support/programs.js'
import { OLD_PROJECT, hasOldCommit } from './old-release.js'

export const ALGORITHMS = ['HS256', 'ED25519'] as const
type Algorithm = (typeof ALGORITHMS)[number]

const pair = generateKeyPairSync('ed25519')
export const KEYS = {
  HS256: { alg: 'HS256', keyId: 'k1', secret: randomBytes(32).toString('base64url') },
  ED25519: {
    alg: 'ED25519',
    keyId: 'k1',
    publicKey: pair.publicKey.export({ type: 'spki', format: 'der' }).toString('base64url'),
    privateKey: pair.privateKey.export({ type: 'pkcs8', format: 'der' }).toString('base64url'),
  },
} as const

export class Release {
  constructor(
    /** The package's folder. */
    readonly root: string,
    /** Imports an entry, such as `sealwire/http`. */
    readonly load: (entry: string) => Promise<any>,
  ) {}

  get manifest() {
    return JSON.parse(readFileSync(join(this.root, 'package.json'), 'utf8'))
  }

  /** The command's script. The working tree's is the built one: run `npm run build` first. */
  get cli(): string {
    return join(this.root, this.manifest.bin.sealwire)
  }

  /** One side of a conversation. Every party has the same key, whatever its release. */
  async party(id: string, peer: string, alg: Algorithm, senderOptions = {}, receiverOptions = {}) {
    const { createMemoryReplayStore, createReceiver, createSender } = await this.load('sealwire')
    const [keys, replayCache] = [[{ sender: peer, ...KEYS[alg] }], createMemoryReplayStore()]
    return {
      sender: createSender({ id, key: KEYS[alg], ...senderOptions }),
      receiver: createReceiver({ id, keys, replayCache, ...receiverOptions }),
    }
  }

  /** Runs the command and gives what it printed. Any exit code but 0 throws, with `code`, `stdout` and `stderr`. */
  async run(cwd: string, args: string[], input?: string | Uint8Array): Promise<string> {
    const running = promisify(execFile)(process.execPath, [this.cli, ...args], { cwd })
    running.child.stdin!.on('error', () => {}).end(input)
    return (await running).stdout.trimEnd()
  }

  /** Starts a command that listens, until `stop` or the end of the test. */
  async serve(cwd: string, args: string[]) {
    const child = spawn(process.execPath, [this.cli, ...args], { cwd })
    const closed = once(child, 'close')
    const stop = async () => void (child.kill(), await closed)
    onTestFinished(stop)
    let errors = ''
    child.stderr.on('data', (chunk) => (errors += chunk))
    const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), closed])
    const url = /http:\/\/[^\s"]+/.exec(line)?.[0]
    if (!url) throw new Error(`sealwire ${args.join(' ')} did not start: ${errors}`)
    return { url, stop }
  }
}

const resolveOld = createRequire(join(OLD_PROJECT, 'package.json')).resolve

export const old = new Release(
  join(OLD_PROJECT, 'node_modules/sealwire'),
  (entry) => import(pathToFileURL(resolveOld(entry)).href),
)
export const current = new Release(ROOT, (entry) => import(entry))

/** A suite that uses `old`. It skips in a clone without the old commit. */
export const describeWithOld = describe.skipIf(!hasOldCommit)

/** Runs a suite twice: from the old release to the working tree, and back. `from` is the sender or the client. */
export function describeBothWays(name: string, suite: (from: Release, to: Release) => void) {
  describeWithOld(`${name}, old to new`, () => suite(old, current))
  describeWithOld(`${name}, new to old`, () => suite(current, old))
}
