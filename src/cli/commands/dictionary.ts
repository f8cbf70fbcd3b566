import { trainDictionary } from '../../frame/train.js'
import { invalidArgument } from '../../internal/options.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import { MAX_ENTRIES } from '../../kernel/dictionary-index.js'
import { EXIT, JSON_OPTION, defineCommand, defineGroup, integerOption } from '../command.js'
import { spellDictionary } from '../dictionary-file.js'
import { createFiles } from '../files.js'
import { RAW_OPTION, readMessage } from '../stream/messages.js'
import { MAX_BYTES_OPTION, maxBytesOf, processRecords } from '../stream/process.js'
import { report } from '../terminal.js'

/** Twice what training looks at. */
const SAMPLED_LENGTH = 1_048_576

/** An even sample of a stream of any length: when it grows too large, every other text is let go. */
class Sample {
  texts: string[] = []
  #length = 0
  #stride = 1
  #seen = 0

  add(text: string): void {
    if (text === '' || this.#seen++ % this.#stride !== 0) return
    this.texts.push(text)
    this.#length += text.length
    if (this.#length <= SAMPLED_LENGTH || this.texts.length === 1) return
    this.#stride *= 2
    this.texts = this.texts.filter((_, index) => index % 2 === 0)
    this.#length = this.texts.reduce((length, kept) => length + kept.length, 0)
  }
}

const example =
  'sealwire dictionary train --out calls.dict messages.jsonl\n' +
  'sealwire sign --key planner.key --format frame --dictionary calls.dict messages.jsonl > signed.bin'

const train = defineCommand({
  summary: 'Choose the phrases that compress messages like these best',
  usage: '--out FILE [options] [FILE]',
  details: "Reads what 'sealwire sign' reads. The dictionary quotes the samples, so train on no secrets.",
  example,
  operands: [0, 1],
  options: {
    out: { value: 'FILE', required: true, help: 'The file to write, which must not exist' },
    entries: { value: 'N', default: String(MAX_ENTRIES), help: 'The most entries' },
    raw: RAW_OPTION,
    ...MAX_BYTES_OPTION,
    json: JSON_OPTION,
  },
  async run(options, [path]) {
    const maxEntries = integerOption('entries', options.entries, 1, MAX_ENTRIES)
    const sample = new Sample()
    const { good, refused } = await processRecords({
      path,
      kind: options.raw ? 'text' : 'json',
      maxBytes: maxBytesOf(options),
      verb: 'reading',
      handle(record) {
        sample.add(readMessage(record, options.raw).content)
        return [null]
      },
    })
    const samples = sample.texts.map(encodeUtf8)
    const dictionary = trainDictionary(samples, { maxEntries })
    const entries = dictionary.entries.length
    if (entries === 0) throw invalidArgument('Nothing in the samples repeats enough to be worth an entry')
    await createFiles({ [options.out]: spellDictionary(dictionary) })

    const plainBytes = samples.reduce((sum, bytes) => sum + bytes.length, 0)
    const compressedBytes = samples.reduce((sum, bytes) => sum + dictionary.compress(bytes).length, 0)
    const saving = Math.round(100 - (100 * compressedBytes) / plainBytes)
    report(
      options.json,
      { file: options.out, id: dictionary.id, entries, messages: good, plainBytes, compressedBytes },
      `Wrote ${options.out}: ${entries} entries from ${good} messages, whose content they make ${saving}% smaller`,
    )
    return refused > 0 ? EXIT.failed : EXIT.good
  },
})

export default defineGroup({ commands: { train }, example })
