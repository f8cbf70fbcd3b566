import { defineGroup } from '../command.js'
import { run } from '../vault/run.js'
import { serve } from '../vault/serve.js'
import { create, identity, invite, join, members, remove, rename, rotate } from '../vault/team.js'
import { get, importFile, list, set, unset } from '../vault/values.js'

export default defineGroup({
  commands: {
    serve,
    create,
    import: importFile,
    run,
    get,
    list,
    set,
    unset,
    identity,
    invite,
    join,
    members,
    rename,
    remove,
    rotate,
  },
  example: [
    'sealwire vault serve --port 8787 --db vault.db &',
    'export SEALWIRE_VAULT_REPO=$(sealwire vault create --server http://127.0.0.1:8787)',
    'sealwire vault import .env',
    'sealwire vault run -- node server.js',
  ].join('\n'),
})
