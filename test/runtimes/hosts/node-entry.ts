// `sealwire/node`, wherever Node's APIs are: a message signed and encrypted on WebCrypto is accepted once, across a restart.
import { argv } from 'node:process'
import { decryptWith, encryptTo, generateEncryptionKeyPair } from 'sealwire/encryption'
import { createSqliteReplayStore, nodeCrypto } from 'sealwire/node'
import { party } from '../../support/parties.js'

const { publicKey, privateKey } = await generateEncryptionKeyPair()
const wire = await party('planner', 'worker', { encryption: encryptTo({ worker: publicKey }) }).sender.sign({
  recipient: 'worker',
  intent: 'TASK',
  content: 'x',
})
for (let start = 0; start < 2; start++) {
  const replayCache = createSqliteReplayStore(argv[2])
  const result = await party(
    'worker',
    'planner',
    {},
    { replayCache, crypto: nodeCrypto, encryption: decryptWith([privateKey]) },
  ).receiver.receive(wire)
  console.log(result.ok ? 'accepted' : result.code)
  await replayCache.close()
}
