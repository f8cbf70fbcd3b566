import { defineGroup } from '../command.js'
import { serve } from '../vault/serve.js'
import { create, identity, invite, join, members, remove, rotate } from '../vault/team.js'
import { get, list, set, unset } from '../vault/values.js'

export default defineGroup({
  commands: { serve, identity, create, invite, join, get, list, set, unset, members, remove, rotate },
  example: [
    'sealwire vault serve --port 8787 --db vault.db &',
    'export SEALWIRE_VAULT_REPO=$(sealwire vault create --server http://127.0.0.1:8787)',
    'sealwire vault set PLANNER_KEY --file planner.key',
    'sealwire vault get PLANNER_KEY',
  ].join('\n'),
})
