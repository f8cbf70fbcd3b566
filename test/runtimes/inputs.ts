export const TEXT = 'say "héllo"\n\\ 世界 😀'

export const JSON_TEXT = '{ "b": [1.0, 1e21, 0.000001], "a": "\\u00e9\\n", "2": true, "10": null }'

/** Members are in canonical order, so `JSON.stringify` gives the signed text. */
export const ENVELOPE = {
  body: { content: TEXT, intent: 'TASK' },
  header: {
    messageId: 'm1',
    nonce: 'n1',
    recipient: 'worker',
    sender: 'planner',
    timestampMs: 1_700_000_000_000,
    ttlMs: 60_000,
    version: '7h3/0.1',
  },
}

export const ED25519 = {
  privateKey: 'MC4CAQAwBQYDK2VwBCIEIBm56XxWOqNbMG-bvkhAJ_RRwVyyzvNik-VNd46t40uD',
  publicKey: 'MCowBQYDK2VwAyEAv3OJ3N2Q7UOtfhVEvvYygML9UzAOVyXRsECAEUH7OBk',
}

/** RFC 7748, section 6.1. */
export const X25519 = {
  privateKey: '77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a',
  peerPublicKey: 'de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f',
  shared: '4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742',
}

export const WEBHOOK = {
  secret: 'whsec_jrF74IwjTLZ5S0mnaJod9V8lRH2z+f/f',
  id: 'evt_1',
  nowMs: 1_700_000_000_000,
}
