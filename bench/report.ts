// Writes the figures of docs/benchmarks.md, and its chart.
import { readFileSync, writeFileSync } from 'node:fs'
import { cpus } from 'node:os'
import { fileURLToPath } from 'node:url'
import { format, resolveConfig } from 'prettier'
import { renderChart } from './chart.js'
import type { Row } from './measure.js'
import { type Results, isMiss, ratioOf, renderTable } from './table.js'

const PAGE = fileURLToPath(new URL('../docs/benchmarks.md', import.meta.url))
const MARKER = '<!-- The benchmark writes everything below this line. -->'

/** One row for each main feature, lost or won. */
const CHARTED = [
  /^(receive|sign), HS256, binary, nodeCrypto, (256 B|10 KB) of API/,
  /^receive, HS256, (binary, WebCrypto|WebCrypto, 64 in flight), 256 B of API/,
  /^receive, ED25519, binary, (sodiumCrypto|nodeCrypto, 64)/,
  /^receiveBatch.*API/,
  /^crc32c, (256 B|64 KiB)/,
  /^AgentMessage decodeFrames/,
  /^compress with a trained.* of API/,
  /^canonical(izeJson|Bytes), 10 KB of API/,
  /^memory replay store/,
  /^receive with Redis \(ioredis\).*256 B/,
  /^webhook verify, 1 KiB/,
  /^WebSocket, HS256, 256 B.*text, 500 a tick, WebCrypto/,
  /^node:http server, 1 KiB/,
  /^MCP tool call over stdio, HS256, nodeCrypto, 256 B, 1 in/,
  /^MCP gateway on SQLite, HS256, /,
  /^sealed session, 1 KiB.*nodeCrypto/,
]

const isComparison = ({ peers, target }: Row): boolean =>
  target !== undefined || Object.keys(peers).length > 0

export async function writeReport(results: Results): Promise<void> {
  const [runtime, rows] = [...results][0]!
  const compared = rows.filter(isComparison).sort((left, right) => ratioOf(left) - ratioOf(right))
  const targets = compared.filter(({ target }) => target !== undefined)
  const page = [
    readFileSync(PAGE, 'utf8').split(MARKER)[0] + MARKER,
    '## Every ratio, from worst to best',
    `Measured on ${cpus().length} logical cores of an ${cpus()[0]!.model.trim()}. Times are ${runtime}'s, on which ` +
      `${targets.filter((row) => !isMiss(row)).length} of ${targets.length} targets hold.`,
    renderTable(results, compared),
    '## Costs without a peer',
    'The ratios here are of pure TS to WASM.',
    renderTable(
      results,
      rows.filter((row) => !isComparison(row)),
    ),
  ].join('\n\n')
  writeFileSync(PAGE, await format(page, { ...(await resolveConfig(PAGE)), filepath: PAGE }))

  const charted = compared.filter(({ work }) => CHARTED.some((pattern) => pattern.test(work))).reverse()
  writeFileSync(PAGE.replace(/md$/, 'svg'), renderChart(results, charted))
}
