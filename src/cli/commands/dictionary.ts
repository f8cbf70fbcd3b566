import { DictionarySampler, MAX_DICTIONARY_ENTRIES, trainDictionary } from '../../frame/index.js'
import { invalidArgument } from '../../internal/options.js'
import { readContentStream, saveDictionary } from '../../platform/node/index.js'
import { EXIT, JSON_OPTION, defineCommand, defineGroup, integerOption } from '../command.js'
import { MAX_BYTES_OPTION, RAW_OPTION, maxBytesOf } from '../options.js'
import { readWithProgress } from '../progress.js'
import { printResults } from '../results.js'
import { report } from '../terminal.js'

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
    entries: { value: 'N', default: String(MAX_DICTIONARY_ENTRIES), help: 'The most entries' },
    raw: RAW_OPTION,
    ...MAX_BYTES_OPTION,
    json: JSON_OPTION,
  },
  async run(options, [path = '-']) {
    const maxEntries = integerOption('entries', options.entries, 1, MAX_DICTIONARY_ENTRIES)
    const sampler = new DictionarySampler()
    const input = readWithProgress(path, 'reading')
    const contents = readContentStream(input, { raw: options.raw, maxBytes: maxBytesOf(options) })
    const { good, refused } = await printResults(contents, (content) => {
      sampler.add(content)
      return null
    })
    const samples = sampler.samples()
    const dictionary = trainDictionary(samples, { maxEntries })
    const entries = dictionary.entries.length
    if (entries === 0) throw invalidArgument('Nothing in the samples repeats enough to be worth an entry')
    await saveDictionary(options.out, dictionary)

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
