// In your own project, `wrangler types` writes this.
declare module 'cloudflare:workers' {
  import type { DurableNamespace } from 'sealwire/cloudflare'

  export const env: { REPLAY: DurableNamespace; REVOCATION: DurableNamespace; PEER_SECRET: string }
}
