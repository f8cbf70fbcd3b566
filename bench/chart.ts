import type { Row } from './measure.js'
import { type Results, formatRatio, ratioOf, sameWork } from './table.js'

const COLOURS = ['#2563eb', '#d97706', '#059669']
const LABEL_WIDTH = 470
const PLOT_WIDTH = 440
const TOP = 62
const BAR = 9
const TICKS = [0.25, 0.5, 1, 2, 4, 8, 16, 32]

/** A logarithmic scale, on which a loss is as long as the win that mirrors it. */
function xOf(ratio: number): number {
  const [least, most] = [TICKS[0]!, TICKS.at(-1)!]
  const share = Math.log(Math.min(Math.max(ratio, least), most) / least) / Math.log(most / least)
  return Math.round(LABEL_WIDTH + share * PLOT_WIDTH)
}

function text(x: number, y: number, content: string, attributes = ''): string {
  return `<text x="${x}" y="${y}" ${attributes}>${content.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`
}

/** The label stands clear of the target's mark. */
function bar(ratio: number, target: number, y: number, colour: string): string {
  const [left, right] = [xOf(Math.min(ratio, 1)), xOf(Math.max(ratio, 1))]
  const rectangle = `<rect x="${left}" y="${y}" width="${Math.max(right - left, 1)}" height="${BAR - 1}" fill="${colour}"/>`
  return (
    rectangle +
    text(Math.max(right, xOf(target)) + 6, y + BAR - 1, formatRatio(ratio), `font-size="9" fill="${colour}"`)
  )
}

export function renderChart(results: Results, rows: Row[]): string {
  const marks: string[] = []
  let y = TOP
  for (const row of rows) {
    const ratios = sameWork(results, row).flatMap((found, index) =>
      found ? [[ratioOf(found), COLOURS[index]!] as const] : [],
    )
    const height = ratios.length * BAR
    const peer = Object.entries(row.peers).sort(([, left], [, right]) => left - right)[0]?.[0] ?? 'pure TS'
    marks.push(text(LABEL_WIDTH - 10, y + height / 2 - 2, row.work, 'text-anchor="end"'))
    marks.push(
      text(
        LABEL_WIDTH - 10,
        y + height / 2 + 9,
        `against ${peer}`,
        'text-anchor="end" font-size="10" fill="#6b7280"',
      ),
    )
    if (row.target)
      marks.push(`<path d="M${xOf(row.target)} ${y - 3}v${height + 5}" stroke="#111827" stroke-width="2"/>`)
    marks.unshift(
      ...ratios.map(([ratio, colour], index) => bar(ratio, row.target ?? 1, y + index * BAR, colour)),
    )
    y += height + 13
  }
  const grid = TICKS.map(
    (tick) =>
      `<path d="M${xOf(tick)} ${TOP - 8}V${y}" stroke="${tick === 1 ? '#6b7280' : '#e5e7eb'}"/>` +
      text(xOf(tick), TOP - 13, `${tick}x`, 'text-anchor="middle"'),
  )
  const legend = [...results.keys()].map((name, index) =>
    text(LABEL_WIDTH + index * 110, 22, `■ ${name}`, `fill="${COLOURS[index]}"`),
  )
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${LABEL_WIDTH + PLOT_WIDTH + 50}" height="${y + 8}" font-family="sans-serif" font-size="12" fill="#111827">`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    text(
      LABEL_WIDTH - 10,
      22,
      "Sealwire's speed relative to the fastest peer",
      'text-anchor="end" font-size="14" font-weight="bold"',
    ),
    ...legend,
    text(LABEL_WIDTH + legend.length * 110, 22, '▏target', 'font-weight="bold"'),
    ...grid,
    ...marks,
    '</svg>\n',
  ].join('\n')
}
