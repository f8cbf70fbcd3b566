// What to do about an error. The library's messages cannot say it, because they know nothing of flags and commands.
import { isTypo } from '../internal/option-names.js'
import { warn } from './terminal.js'

/** The first row that matches the message counts. */
const ADVICE: [RegExp, string][] = [
  [/address already in use$/, 'Stop what listens there, or give another --port.'],
  [/operation on a directory$/, 'That is a folder: name a file.'],
  [/file already exists$/, 'No file is ever overwritten: choose another name, or move that file away.'],
  [/^Cannot create .*no such file or directory$/, 'Make its folder first.'],
  [/^Cannot create .*(read-only file system|permission denied)$/, 'Use a folder that you can write to.'],
  [/(disk I\/O error|disk is full)$/, 'See whether the disk is full. Free some space, and try again.'],
  [/^Cannot read the key file: no such/, 'Give a key as the path of its file, such as planner.key.'],
  [/^A key is needed.*PEER_KEY$/, "Give the gateway's .pub file as --peer-key FILE."],
  [/^A key is needed/, "Give it as --key FILE. 'sealwire keygen NAME' makes one."],
  [/pass the private half of the pair$|only the public half$/, 'Give the .key file, not the .pub file.'],
  [/^Too many .* vault set /, 'The value comes from standard input, --file or --env.'],
  [/^The invite request\b/, `Give the text that 'sealwire vault identity' printed, as in "$(cat FILE)".`],
  [/^The locator\b/, `Give the text that 'sealwire vault invite' printed, as in "$(cat FILE)".`],
  [/^No answer from /, 'Check the address, and that the vault server is running.'],
  [
    /^The answer to a write was lost/,
    "'sealwire vault get' and 'sealwire vault members' show what is stored.",
  ],
]

export function advise(message: string): void {
  const advice = ADVICE.find(([pattern]) => pattern.test(message))?.[1]
  if (advice) warn(advice)
}

/** A sentence to append to a message, or nothing. It quotes only one of `names`, since `given` may be a secret. */
export function didYouMean(given: string, names: string[], prefix = ''): string {
  const word = given.toLowerCase()
  const name =
    names.find((name) => isTypo(word, name)) ??
    names.find((name) => word !== '' && (name.startsWith(word) || word.startsWith(name)))
  return name ? `. Did you mean '${prefix}${name}'?` : ''
}
