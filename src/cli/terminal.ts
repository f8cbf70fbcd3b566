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

/** Writes one line to standard error, and carries on if that is closed. */
export function warn(line: string): void {
  console.error(printable(line))
}

/** Prints a result: as one line of JSON under `--json`, else as lines for people. */
export function report(asJson: boolean, result: unknown, ...lines: string[]): void {
  for (const line of asJson ? [JSON.stringify(result)] : lines) print(line)
}

/** Escapes text if standard output is a terminal. A file or a program gets it unchanged. */
export const forTerminal = (text: string): string => (process.stdout.isTTY ? printable(text) : text)

/** Resolves once standard output has taken the data, so that a slow reader slows the writer. */
export function writeOut(data: string | Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.write(data, (error) => (error ? reject(error) : resolve()))
  })
}
