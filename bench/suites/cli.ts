import { execFile } from 'node:child_process'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { backend, createMemoryReplayStore, createReceiver, createSender, generateSecret } from 'sealwire'
import { nodeCrypto } from 'sealwire/node'
import type { Comparison, Job } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'

const CLI = fileURLToPath(new URL('cli/main.js', import.meta.resolve('sealwire')))
const run = promisify(execFile)
const secret = generateSecret()

/** The command has no such option, so a child is put on this process's backend before it starts. */
function backendFlag(): string {
  const code = `import { useBackend } from '${import.meta.resolve('sealwire')}'; useBackend('pure')`
  return backend() === 'wasm' ? '' : `--import=data:text/javascript,${encodeURIComponent(code)}`
}

function pipeJob(contents: string[], lines: number): Job {
  const folder = mkdtempSync(join(tmpdir(), 'sealwire-bench-'))
  const block = Buffer.from(contents.map((content) => `${JSON.stringify({ content })}\n`).join(''))
  writeFileSync(join(folder, 'input'), Buffer.concat(Array<Buffer>(lines / contents.length).fill(block)))
  const script =
    '"$0" "$1" sign --alg HS256 --id planner --to worker input | ' +
    '"$0" "$1" verify --alg HS256 --from planner --id worker > /dev/null'
  const env = { ...process.env, SEALWIRE_KEY: secret, NODE_OPTIONS: backendFlag() }
  return {
    operations: lines,
    async run() {
      const { stderr } = await run('sh', ['-c', script, process.execPath, CLI], { cwd: folder, env })
      if (stderr !== `${lines} accepted, 0 refused\n`) throw new Error(stderr)
    },
    close: () => rmSync(folder, { recursive: true }),
  }
}

function libraryJob(contents: string[], lines: number): Job {
  const key = { alg: 'HS256', keyId: 'k1', secret } as const
  const sender = createSender({ id: 'planner', key, crypto: nodeCrypto })
  const keys = [{ sender: 'planner', ...key }]
  return {
    operations: lines,
    async run() {
      const receiver = createReceiver({
        id: 'worker',
        keys,
        replayCache: createMemoryReplayStore(),
        crypto: nodeCrypto,
      })
      for (let index = 0; index < lines; index++) {
        const content = contents[index % contents.length]!
        const result = await receiver.receive(
          await sender.sign({ recipient: 'worker', intent: 'TASK', content }),
        )
        if (!result.ok) throw new Error(result.message)
      }
    },
  }
}

function pipeRow(lines: number, bytes: number): Comparison {
  const contents = eventsOfSize(1000, bytes)
  return {
    work: `sealwire sign | sealwire verify, ${lines.toLocaleString('en')} lines of ${bytes} B, HS256`,
    ours: () => pipeJob(contents, lines),
    peers: { 'the library, sign and receive': () => libraryJob(contents, lines) },
    target: 0.5,
    isLong: true,
  }
}

export default [
  {
    work: 'sealwire --help',
    ours: () => ({ run: () => run(process.execPath, [CLI, '--help']) }),
    peers: { 'bare node': () => ({ run: () => run(process.execPath, ['-e', '']) }) },
    target: 0.5,
  },
  pipeRow(1_000_000, 256),
] satisfies Comparison[]
