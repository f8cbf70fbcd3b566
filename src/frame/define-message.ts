import { invalidArgument, isRecord } from '../internal/options.js'
import { RECORD_LENGTH } from './fields.js'
import { type MessageCodec, createCodec } from './record-codec.js'

interface FieldTypes {
  u8: number
  u16: number
  u32: number
  u64: bigint
  str: string
  bytes: Uint8Array
}

/** The type of a record's field: an unsigned integer of some width, text or bytes. */
export type FieldKind = keyof FieldTypes

/** The object that a record with these fields decodes to. */
export type MessageOf<Fields extends Record<string, FieldKind>> = {
  -readonly [Name in keyof Fields]: FieldTypes[Fields[Name]]
}

const TEXT = -1
const BLOB = -2
/** A number's width in bytes, or one of the two marks above. */
const WIDTHS: Record<FieldKind, number> = { u8: 1, u16: 2, u32: 4, u64: 8, str: TEXT, bytes: BLOB }

function widthOf([name, kind]: [string, FieldKind]): number {
  // An object lists integer-like keys first, whatever order they were written in.
  if (/^\d+$/.test(name) || name === '__proto__') throw invalidArgument(`A field cannot be named ${name}`)
  if (Object.hasOwn(WIDTHS, kind)) return WIDTHS[kind]
  throw invalidArgument(`The kind of ${name} must be one of ${Object.keys(WIDTHS).join(', ')}`)
}

/**
 * Makes a codec for an AATP record with these fields, in this order.
 *
 * @example
 * ```ts
 * import { defineMessage } from 'sealwire/frame'
 *
 * const ToolCall = defineMessage({ id: 'u32', tool: 'str' })
 * const { id, tool } = ToolCall.decode(ToolCall.encode({ id: 7, tool: 'search' }))
 * ```
 */
export function defineMessage<const Fields extends Record<string, FieldKind>>(
  fields: Fields,
): MessageCodec<MessageOf<Fields>> {
  if (!isRecord(fields)) throw invalidArgument("fields must be an object such as { id: 'u64', tool: 'str' }")
  const names = Object.keys(fields)
  const widths = Object.entries(fields).map(widthOf)
  const textNames = names.filter((_, index) => widths[index] === TEXT)
  const blank = Object.fromEntries(names.map((name) => [name, undefined]))

  return createCodec<Record<string, unknown>>({
    whenShort: 'truncated',
    whenFull: 'out_of_space',

    write(writer, value) {
      for (let index = 0; index < names.length; index++) {
        const name = names[index]!
        const width = widths[index]!
        if (width === TEXT) writer.text(value[name], RECORD_LENGTH, name)
        else if (width === BLOB) writer.blob(value[name], RECORD_LENGTH, name)
        else if (width === 8) writer.uint64(value[name], name)
        else writer.uint(value[name], width, name)
      }
    },

    read(reader, pending) {
      const value: Record<string, unknown> = { ...blank }
      for (let index = 0; index < names.length; index++) {
        const width = widths[index]!
        if (width === TEXT) pending.add(reader.span(RECORD_LENGTH), reader.offset)
        else if (width === BLOB) value[names[index]!] = reader.blob(RECORD_LENGTH)
        else value[names[index]!] = width === 8 ? reader.uint64() : reader.uint(width)
      }
      return value
    },

    fill(value, texts, next) {
      for (const name of textNames) value[name] = texts[next++]
      return next
    },
  }) as MessageCodec<MessageOf<Fields>>
}
