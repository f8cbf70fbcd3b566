import { defineGroup } from '../command.js'
import { vaultConformance } from '../vault/conformance.js'

export default defineGroup({
  commands: { vault: vaultConformance },
  example: 'sealwire conformance vault --server http://127.0.0.1:8787',
})
