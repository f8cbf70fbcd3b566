import type { Row } from './measure.js'

/** Rows by runtime. The first runtime's times are shown in full, and the others' ratios beside them. */
export type Results = Map<string, Row[]>

export function ratioOf({ wasm, pure, peers, context, baseline }: Row): number {
  const times = Object.values(peers)
  const floor = baseline === undefined ? 0 : context[baseline]!
  return ((times.length > 0 ? Math.min(...times) : pure) - floor) / (wasm - floor)
}

export const isMiss = (row: Row): boolean => row.target !== undefined && ratioOf(row) < row.target

export const formatRatio = (ratio: number): string => `${ratio < 10 ? ratio.toFixed(2) : ratio.toFixed(0)}x`

function formatTime(nanoseconds: number): string {
  const [unit, scale] = nanoseconds < 999.5 ? ['ns', 1] : nanoseconds < 999_500 ? ['µs', 1e3] : ['ms', 1e6]
  return `${Number((nanoseconds / scale).toPrecision(3))} ${unit}`
}

const listTimes = (times: Record<string, number>): string[] =>
  Object.entries(times)
    .sort(([, left], [, right]) => left - right)
    .map(([name, time]) => `${name} ${formatTime(time)}`)

export function sameWork(results: Results, { work }: Row): (Row | undefined)[] {
  return [...results.values()].map((rows) => rows.find((row) => row.work === work))
}

function ratioCell(row: Row | undefined): string {
  if (!row) return ''
  return isMiss(row) ? `**${formatRatio(ratioOf(row))}** miss` : formatRatio(ratioOf(row))
}

export function renderTable(results: Results, rows: Row[]): string {
  const head = ['Work', 'WASM', 'Pure TS', 'Peers', 'Target', ...results.keys(), 'Beside them']
  const body = rows.map((row) => [
    row.work.replaceAll('|', '\\|'),
    formatTime(row.wasm),
    formatTime(row.pure),
    listTimes(row.peers).join(', ') || 'pure TS',
    row.target === undefined ? '' : `${row.target}x`,
    ...sameWork(results, row).map(ratioCell),
    [...listTimes(row.context), ...row.notes].join('; '),
  ])
  const widths = head.map((title, column) =>
    Math.min(64, Math.max(title.length, ...body.map((cells) => cells[column]!.length))),
  )
  return [head, widths.map((width) => '-'.repeat(width)), ...body]
    .map((cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column]!)).join(' | ')} |`)
    .join('\n')
}
