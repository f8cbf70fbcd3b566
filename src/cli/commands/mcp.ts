import { serveMcpTools } from '../../gateway/index.js'
import { defineCommand } from '../command.js'
import { warn, warnIfRunByHand } from '../terminal.js'

export default defineCommand({
  usage: '[options]',
  details:
    'The tools are aip_generate_secret, aip_generate_keypair, aip_wrap_mcp_server, aip_sign and aip_verify.\n' +
    'The last two take their key from $AIP_SECRET, $AIP_PRIVATE_KEY or $AIP_PUBLIC_KEY unless a call gives one.',
  example: 'claude mcp add sealwire -- sealwire mcp',
  options: {},
  run() {
    warnIfRunByHand()
    return serveMcpTools({ onError: (error) => warn(`sealwire mcp: ${(error as Error).message}`) })
  },
})
