// Control characters, line separators, lone surrogates and the marks that reverse the direction of text.
const UNPRINTABLE = /[\p{Cc}\p{Cs}\p{Bidi_Control}\u2028\u2029]/gu

/** Spells whatever a terminal would act on as `\uXXXX`, which also keeps JSON text valid and equal in value. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

/** Writes one line to standard output. */
export function print(line: string): void {
  process.stdout.write(`${printable(line)}\n`)
}

/** Writes one line to standard error. */
export function warn(line: string): void {
  process.stderr.write(`${printable(line)}\n`)
}

/** Prints a result: as one line of JSON under `--json`, else as lines for people. */
export function report(asJson: boolean, result: unknown, ...lines: string[]): void {
  for (const line of asJson ? [JSON.stringify(result)] : lines) print(line)
}
