// No cluster runs here. The test does what the manifests ask of one, with a process for each replica.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { expect, onTestFinished, test } from 'vitest'
import { parse, parseAllDocuments } from 'yaml'
import { endpoint } from '../mcp/support.js'
import { HOST, startRedis } from '../platform/redis-server.js'
import { findProgram } from '../support/programs.js'
import { ECHO, ECHOED, PATIENTLY, createProject, recipeFile, serve } from './deployment.js'

const [configMap, deployment, service] = parseAllDocuments(recipeFile('kubernetes/gateway.yaml')).map((one) =>
  one.toJS(),
)
const pod = deployment.spec.template.spec
const [container] = pod.containers

test('the Service and the probes reach the port, and a pod has time to drain', () => {
  const { host, port = 8080, drainMs } = JSON.parse(configMap.data['gateway.json'])
  const [{ name, containerPort }] = container.ports
  expect([host, port]).toEqual(['0.0.0.0', containerPort])
  for (const probe of ['startupProbe', 'livenessProbe', 'readinessProbe'])
    expect(container[probe].httpGet.port).toBe(name)
  expect(service.spec.ports[0].targetPort).toBe(name)
  for (const labels of [service.spec.selector, deployment.spec.selector.matchLabels])
    expect(labels).toEqual(deployment.spec.template.metadata.labels)
  const waitSeconds = Number(container.lifecycle.preStop.exec.command[1])
  expect(pod.terminationGracePeriodSeconds).toBeGreaterThan(waitSeconds + drainMs / 1000 + 10)
})

/** Writes the pod's volumes under `cwd`, and gives its command line and environment. */
function mountPod(cwd: string) {
  const secret = parse(readFileSync(join(cwd, 'secret.yaml'), 'utf8'))
  const decoded = Object.entries<string>(secret.data).map(([name, text]) => [name, atob(text)])
  const secrets = { [secret.metadata.name]: Object.fromEntries(decoded) }
  const configMaps = { [configMap.metadata.name]: configMap.data }
  const moved = (text: string) => text.replace(/(?<=^|")\/(keys|config)\//g, `${cwd}$&`)
  for (const { name, mountPath } of container.volumeMounts) {
    const volume = pod.volumes.find((one: { name: string }) => one.name === name)
    const files = volume.secret ? secrets[volume.secret.secretName] : configMaps[volume.configMap.name]
    mkdirSync(join(cwd, mountPath))
    for (const [file, text] of Object.entries<string>(files))
      writeFileSync(join(cwd, mountPath, file), moved(text))
  }
  const entryPoint = JSON.parse(/^ENTRYPOINT (.*)/m.exec(recipeFile('kubernetes/Dockerfile'))![1]!)
  const env = container.env.map(({ name, valueFrom: { secretKeyRef: from } }: any) => [
    name,
    secrets[from.name][from.key],
  ])
  return { command: [...entryPoint, ...container.args.map(moved)], env: Object.fromEntries(env) }
}

test.skipIf(!findProgram('redis-server'))(
  'the replicas share a store, and the probes follow Redis',
  async () => {
    const redis = await startRedis()
    onTestFinished(() => redis.stop())
    const { cwd, shell, connect } = createProject()
    await shell(recipeFile('kubernetes/secret.sh'), { REDIS_URL: `redis://${HOST}:${redis.port}` })
    const { command, env } = mountPod(cwd)
    const replicas = await Promise.all(
      Array.from({ length: deployment.spec.replicas }, () => serve(command, cwd, env)),
    )
    const probe = (name: string) =>
      Promise.all(
        replicas.map(async ({ url }) => (await fetch(new URL(container[name].httpGet.path, url))).status),
      )

    expect(await probe('startupProbe')).toEqual([200, 200])
    await expect.poll(() => probe('readinessProbe'), PATIENTLY).toEqual([200, 200])
    for (const { url } of replicas)
      expect(await (await connect(url, 'agent.key', 'gateway.pub')).callTool(ECHO)).toMatchObject(ECHOED)

    const signed = await endpoint('agent', 'gateway', {
      sender: createSender({ id: 'agent', key: JSON.parse(readFileSync(join(cwd, 'agent.key'), 'utf8')) }),
      receiver: createReceiver({ id: 'agent', keys: [], replayCache: createMemoryReplayStore() }),
    }).sign({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: ECHO })
    const post = async (url: string) =>
      (await fetch(url, { method: 'POST', body: JSON.stringify(signed) })).text()
    expect(await post(replicas[0]!.url)).toContain('report 7')
    expect(await post(replicas[1]!.url)).toContain('"replayed"')

    await redis.kill()
    await expect.poll(() => probe('readinessProbe'), PATIENTLY).toEqual([503, 503])
    expect(await probe('livenessProbe')).toEqual([200, 200])
    await expect(serve(command, cwd, env)).rejects.toThrow('Cannot use the Redis')
    await redis.start()
    await expect.poll(() => probe('readinessProbe'), PATIENTLY).toEqual([200, 200])
    expect(await Promise.all(replicas.map(({ stop }) => stop()))).toEqual([0, 0])
  },
)
