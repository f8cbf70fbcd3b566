const POLYNOMIAL = 0x82f63b78

/** Slicing by 8: table k advances a byte past k more. */
function buildTables(): Int32Array {
  const tables = new Int32Array(8 * 256)
  for (let byte = 0; byte < 256; byte++) {
    let crc = byte
    for (let table = 0; table < 8; table++) {
      for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (POLYNOMIAL & -(crc & 1))
      tables[table * 256 + byte] = crc
    }
  }
  return tables
}

const TABLES = /* @__PURE__ */ buildTables()

export function crc32c(bytes: Uint8Array, at = 0, end = bytes.length): number {
  const tables = TABLES
  let crc = -1
  for (; at + 8 <= end; at += 8) {
    crc =
      tables[768 + bytes[at + 4]!]! ^
      tables[512 + bytes[at + 5]!]! ^
      tables[256 + bytes[at + 6]!]! ^
      tables[bytes[at + 7]!]! ^
      tables[1792 + ((crc & 255) ^ bytes[at]!)]! ^
      tables[1536 + (((crc >>> 8) & 255) ^ bytes[at + 1]!)]! ^
      tables[1280 + (((crc >>> 16) & 255) ^ bytes[at + 2]!)]! ^
      tables[1024 + ((crc >>> 24) ^ bytes[at + 3]!)]!
  }
  for (; at < end; at++) crc = (crc >>> 8) ^ tables[(crc & 255) ^ bytes[at]!]!
  return ~crc >>> 0
}
