import { requireDictionary } from '../../envelope/framing.js'
import { type Dictionary, createDictionary } from '../../frame/dictionary.js'
import { decodeBase64Url, encodeBase64Url } from '../../internal/base64.js'
import { createFiles, jsonFileText, readJsonFile } from '../../internal/node-files.js'
import { invalidArgument, isRecord } from '../../internal/options.js'

const VERSION = 1

/** Writes a dictionary to a new file, in the format of `sealwire dictionary train`. It never overwrites. */
export async function saveDictionary(path: string, dictionary: Dictionary): Promise<void> {
  requireDictionary(dictionary)
  const entries = dictionary.entries.map(encodeBase64Url)
  await createFiles({ [path]: jsonFileText({ sealwireDictionary: VERSION, id: dictionary.id, entries }) })
}

/** Reads a file from `saveDictionary` or `sealwire dictionary train`. */
export async function loadDictionary(path: string): Promise<Dictionary> {
  const json = await readJsonFile(path, { version: { field: 'sealwireDictionary', supported: VERSION } })
  if (!isRecord(json) || typeof json.sealwireDictionary !== 'number')
    throw invalidArgument(`${path} is not a file from 'sealwire dictionary train'`)
  const entries = [json.entries].flat().map((entry) => typeof entry === 'string' && decodeBase64Url(entry))
  const dictionary = entries.every(Boolean) ? createDictionary(entries as Uint8Array[]) : undefined
  if (dictionary && dictionary.id === json.id) return dictionary
  throw invalidArgument(`${path} is damaged: its entries do not match its id`)
}
