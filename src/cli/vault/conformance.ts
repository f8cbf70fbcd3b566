import { checkVaultServer } from '../../../conformance/vault/harness.js'
import { EXIT, JSON_OPTION, UsageError, defineCommand, integerOption } from '../command.js'
import { report } from '../terminal.js'

const DEFAULT_SERVER = 'http://localhost:8787'

export const vaultConformance = defineCommand({
  summary: "Put any AVP 0.4 server through the specification's 24 checks",
  usage: '[--server URL] [options]',
  details:
    'Uses throwaway keys, and leaves one small repository behind. Exits with 0 only if all checks pass.',
  example: 'sealwire conformance vault --server http://127.0.0.1:8787',
  options: {
    server: { value: 'URL', help: `The server (default: $AVP_SERVER_URL, else ${DEFAULT_SERVER})` },
    'timeout-ms': { value: 'N', default: '10000', help: 'How long to wait for each answer' },
    json: JSON_OPTION,
  },
  async run(options) {
    const server = (options.server ?? (process.env.AVP_SERVER_URL || DEFAULT_SERVER))
      .trim()
      .replace(/\/$/, '')
    if (!/^https?:\/\/[^@?#]+$/i.test(server) || !URL.canParse(server))
      throw new UsageError('The server must be an http or https URL, with no password or query')
    const results = await checkVaultServer(
      server,
      integerOption('timeout-ms', options['timeout-ms'], 1, 600_000),
    )
    const failed = results.filter(({ failure }) => failure !== undefined).length
    report(
      options.json,
      { server, passed: results.length - failed, failed, results },
      `AVP 0.4 conformance of ${server}`,
      ...results.map(({ section, name, failure }) =>
        failure === undefined ? `[PASS] §${section} ${name}` : `[FAIL] §${section} ${name}: ${failure}`,
      ),
      `${results.length - failed}/${results.length} passed${failed > 0 ? `, ${failed} failed` : ''}`,
    )
    return failed > 0 ? EXIT.failed : EXIT.good
  },
})
