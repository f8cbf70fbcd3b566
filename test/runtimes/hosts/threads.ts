// Two threads at once, each with its own backend.
import { once } from 'node:events'
import { Worker, isMainThread, parentPort, workerData } from 'node:worker_threads'
import { useBackend } from 'sealwire'
import { runSuite } from '../suite.js'

if (isMainThread) {
  const threads = [false, true].map(
    (isPure) => new Worker(new URL(import.meta.url), { workerData: { isPure, echoUrl: process.argv[2] } }),
  )
  const reports = await Promise.all(threads.map((thread) => once(thread, 'message')))
  console.log(JSON.stringify(reports.flat()))
} else {
  if (workerData.isPure) useBackend('pure')
  parentPort.postMessage(await runSuite(workerData.echoUrl))
}
