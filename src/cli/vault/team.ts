import { SealwireError } from '../../errors.js'
import {
  type Json,
  type RepoContents,
  type VaultRepo,
  decodeInvitation,
  decodeInviteRequest,
} from '../../protocols/vault/index.js'
import { JSON_OPTION, defineCommand } from '../command.js'
import { print, report } from '../terminal.js'
import { HOME_OPTION, REPO_OPTIONS, asMember, atServer, defineRepoCommand, inRepo } from './member.js'

const SERVER_OPTIONS = {
  server: { value: 'URL', required: true, help: "The vault's origin: https, or http on loopback" },
  home: HOME_OPTION,
} as const

function printMembers({ members }: RepoContents<unknown>, asJson: boolean): void {
  report(
    asJson,
    members,
    ...members.map(({ id, name, invited }) =>
      name ? `${id} ${name}` : invited ? id : `${id} (invited by no member)`,
    ),
  )
}

/** An id always ends with '=', which no name holds. */
const isId = (text: string): boolean => text.endsWith('=')

/** Turns members' names into their ids. */
async function idsOf(repo: VaultRepo<Json>, given: string[]): Promise<string[]> {
  if (given.every(isId)) return given
  const { members } = await repo.pull()
  return given.map((text) => {
    const wanted = text.normalize().toLowerCase()
    const id = isId(text) ? text : members.find(({ name }) => name?.toLowerCase() === wanted)?.id
    if (id) return id
    throw new SealwireError('not_found', `No member is called ${text}: 'sealwire vault members' lists them`)
  })
}

function printRotation({ keyEpoch, members }: RepoContents<unknown>): void {
  print(`Key epoch ${keyEpoch}, ${members.length} on the roster`)
}

export const identity = defineCommand({
  summary: 'Print your invite request for a server, making your keys if need be',
  usage: '--server URL [options]',
  details: 'The request holds only public keys. Send it to a member by a channel that the host cannot alter.',
  example: 'sealwire vault identity --server https://vault.example',
  options: { ...SERVER_OPTIONS, json: JSON_OPTION },
  run: (options) =>
    atServer(options, async (client) => {
      const inviteRequest = await client.inviteRequest()
      report(options.json, { memberId: await client.memberId(), inviteRequest }, inviteRequest)
    }),
})

export const create = defineCommand({
  summary: 'Create an empty repository, and print its address',
  usage: '--server URL [options] [ID]',
  details: 'The id is a random UUID by default. The host can read it.',
  example: 'export SEALWIRE_VAULT_REPO=$(sealwire vault create --server https://vault.example)',
  operands: [0, 1],
  options: { ...SERVER_OPTIONS, name: { value: 'NAME', help: 'What the team calls you' } },
  run: (options, [id]) =>
    atServer(options, async (client) =>
      print((await client.create({}, { id, memberName: options.name })).address),
    ),
})

export const invite = defineCommand({
  summary: 'Add a member, and print the invitation to send back',
  usage: '[options] REQUEST',
  details: "REQUEST is what 'sealwire vault identity' printed for them. Inviting a member again is harmless.",
  example: 'sealwire vault invite --name bob "$(cat request.txt)"',
  operands: [1, 1],
  options: { name: { value: 'NAME', help: 'What the team calls them' }, ...REPO_OPTIONS },
  run(options, [request]) {
    decodeInviteRequest(request!)
    return inRepo(options, async (repo) => print(await repo.invite(request!, { name: options.name })))
  },
})

export const join = defineCommand({
  summary: 'Check a repository against an invitation, and print its address',
  usage: '[options] INVITATION',
  example: 'export SEALWIRE_VAULT_REPO=$(sealwire vault join "$(cat invitation.txt)")',
  operands: [1, 1],
  options: {
    home: HOME_OPTION,
    'trust-host': { help: 'Accept whatever key and version the host serves now; an address is then enough' },
  },
  run: (options, [invitation]) =>
    asMember(options.home, decodeInvitation(invitation!).host, async (client) => {
      print((await client.join(invitation!, { trustHost: options['trust-host'] })).address)
    }),
})

export const members = defineCommand({
  summary: "List the members' ids and names",
  usage: '[options]',
  example: 'sealwire vault members',
  options: { ...REPO_OPTIONS, json: JSON_OPTION },
  run: (options) => inRepo(options, async (repo) => printMembers(await repo.pull(), options.json)),
})

export const rename = defineRepoCommand({
  summary: 'Give a member a name',
  usage: '[options] MEMBER NAME',
  details: 'MEMBER is their id, or their present name. The host cannot read names.',
  example: 'sealwire vault rename bob robert',
  operands: [2, 2],
  async run(repo, [member, name]) {
    const [id] = await idsOf(repo, [member!])
    printMembers(await repo.rename(id!, name!), false)
  },
})

export const remove = defineRepoCommand({
  summary: 'Remove members, and replace the data key',
  usage: '[options] MEMBER...',
  details: 'A MEMBER is a name or an id. They keep what they have read, so replace those secrets too.',
  example: 'sealwire vault remove bob',
  operands: [1, Infinity],
  run: async (repo, given) => printRotation(await repo.remove(...(await idsOf(repo, given)))),
})

export const rotate = defineRepoCommand({
  summary: 'Replace the data key, keeping every member',
  usage: '[options]',
  example: 'sealwire vault rotate',
  run: async (repo) => printRotation(await repo.rotate()),
})
