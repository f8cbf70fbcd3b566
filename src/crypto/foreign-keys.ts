// Recognises keys that Sealwire cannot use as they are, only to refuse them and say why. Nothing here imports a key.
import { decodeBase64Url, encodeBase64Url } from '../internal/base64.js'
import { encodeHex } from '../internal/hex.js'

/** Bytes as text and as hex, and the same for what they hold in base64, wherever in the text that starts. */
function readingsOf(bytes: Uint8Array, depth = 2): string {
  const text = String.fromCharCode(...bytes.subarray(0, 4096))
  const digits = text
    .replace(/\\[nr]|%..|[^\w+/-]/g, '')
    .replaceAll('+', '-')
    .replaceAll('/', '_')
  // Hex may be in upper case, or have been decoded as if it were base64, as a webhook's secret is.
  let readings = `${text} ${digits} ${(digits + encodeBase64Url(bytes)).toLowerCase()} ${encodeHex(bytes)} `
  for (let start = 0; start < 4 && depth > 0; start++)
    readings += readingsOf(
      decodeBase64Url(digits.slice(start, start + ((digits.length - start) & -4)))!,
      depth - 1,
    )
  return readings
}

// DER's algorithm id, the start of PKCS #1, or OpenSSH's name. Each is too long for a random secret to match.
const OTHER_TYPES = {
  RSA: /2a864886f70d0101|3082....0282....00|077373682d7273|RSAPRIVATE/,
  EC: /2a8648ce3d02|136563647361|ECPRIVATE/,
  DSA: /2a8648ce3804/,
  X25519: /0506032b656e/,
  Ed448: /0506032b6571/,
}

const otherTypeIn = (readings: string): string | undefined =>
  Object.entries(OTHER_TYPES).find(([, mark]) => mark.test(readings))?.[0]

/** Whether there is a public or private key in the bytes, with anything around it. A raw key has no mark to find. */
export function holdsAsymmetricKey(bytes: Uint8Array): boolean {
  const readings = readingsOf(bytes)
  const marks = /----BEGIN|"kty"|ktyRSAn|crv(Ed25519|X25519|P-256)|whpk_.{43}|0506032b657|0b7373682d6564/
  return marks.test(readings) || !!otherTypeIn(readings)
}

/** Says what an unreadable key is, and what to do about it. */
export function describeForeignKey(bytes: Uint8Array): string | undefined {
  const readings = readingsOf(bytes)
  const has = (mark: RegExp): boolean => mark.test(readings)
  const type = otherTypeIn(readings)
  const isOpenSshEd25519 = has(/0b7373682d6564/)
  // OpenSSH cannot export Ed25519 keys, so this puts DER's prefix before the key's 32 bytes.
  const convert = (prefix: string, body: string, start: number): string =>
    `in OpenSSH's form: run \`(echo ${prefix}|base64 -d;${body} FILE|base64 -d|tail -c+${start}|head -c32)|base64\``

  if (type) return `of type ${type}: make a new key with \`openssl genpkey -algorithm ed25519\``
  if (has(/-BEGIN/) === has(/-END/)) {
    if (has(/ENCRYPTED/)) return 'encrypted: run `openssl pkey -in FILE`'
    if (has(/CERTIFICATE/)) return 'a certificate: run `openssl x509 -pubkey -noout -in FILE`'
    if (isOpenSshEd25519 && has(/PRIVATE/))
      // The offset is right only in a key without a passphrase, which names its cipher as "none".
      return has(/046e6f6e65/)
        ? convert('MC4CAQAwBQYDK2VwBCIEIA==', 'grep -v -e -', 162)
        : 'encrypted: run `ssh-keygen -p -N "" -f FILE`'
    if (has(/^ssh-ed25519 \S{68}/)) return convert('MCowBQYDK2VwAyEA', 'cut -d" " -f2', 20)
    if (!isOpenSshEd25519 && !has(/0506032b657/)) return undefined
  }
  return 'cut short, or has text around it: copy it again'
}
