// For Node, Bun and Deno. Arguments: the echo server, then any entries to leave out.
import { argv } from 'node:process'
import { runSuite } from '../suite.js'

console.log(JSON.stringify(await runSuite(argv[2], argv.slice(3))))
