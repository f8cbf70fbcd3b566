import { type Dictionary, createDictionary } from '../frame/dictionary.js'
import { decodeBase64Url, encodeBase64Url } from '../internal/base64.js'
import { invalidArgument, isRecord } from '../internal/options.js'
import { readJsonFile, requireVersion } from './files.js'

const VERSION = 1

export const DICTIONARY_OPTION = { value: 'FILE', help: "A file from 'sealwire dictionary train'" } as const

export function spellDictionary({ id, entries }: Dictionary): string {
  return `${JSON.stringify({ sealwireDictionary: VERSION, id, entries: entries.map(encodeBase64Url) }, undefined, 2)}\n`
}

export async function loadDictionary(path: string | undefined): Promise<Dictionary | undefined> {
  if (path === undefined) return undefined
  const json = await readJsonFile(path)
  if (!isRecord(json) || typeof json.sealwireDictionary !== 'number')
    throw invalidArgument(`${path} is not a file from 'sealwire dictionary train'`)
  requireVersion(path, json.sealwireDictionary, VERSION)
  const entries = [json.entries].flat().map((entry) => typeof entry === 'string' && decodeBase64Url(entry))
  const dictionary = entries.every(Boolean) ? createDictionary(entries as Uint8Array[]) : undefined
  if (dictionary && dictionary.id === json.id) return dictionary
  throw invalidArgument(`${path} is damaged: its entries do not match its id`)
}
