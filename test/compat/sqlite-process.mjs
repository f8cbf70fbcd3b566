// Lets a test call a SQLite replay store in a process of its own. Two copies of SQLite in one process do not see
// each other's locks. The arguments are the file of `sealwire/node`, and the database.
import { pathToFileURL } from 'node:url'

const { createSqliteReplayStore } = await import(pathToFileURL(process.argv[2]))
const store = createSqliteReplayStore(process.argv[3])

process.on('message', async ([method, args]) => process.send({ value: await store[method](...args) }))
