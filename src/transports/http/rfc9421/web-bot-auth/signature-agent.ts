// The `Signature-Agent` header, which says where a signer's keys are.
import { type InnerList, type Item, parseItem } from 'structured-headers'
import { type Fault, malformed } from '../../../../internal/fault.js'
import { notCovered } from '../coverage.js'
import { readDictionary, tryParse } from '../fields.js'
import { quote, withMember } from '../sign.js'
import type { SignatureInput } from '../signature-input.js'
import { type Agent, agentAt } from './agent.js'

export const AGENT_HEADER = 'signature-agent'

/** `"https://a.example"`, `sig1="https://a.example"`, or `sig1=` and the URL of the keys. */
export const AGENT_FORMS = ['string', 'dictionary', 'url'] as const
export type AgentForm = (typeof AGENT_FORMS)[number]

export const coveredMember = (label: string): string => `${AGENT_HEADER};key="${label}"`

/** The header's new value. A dictionary keeps the members of other signers. */
export function writeAgent(agent: Agent, form: AgentForm, label: string, header: string | undefined): string {
  const text = quote('agent', form === 'url' ? agent.url : agent.id)
  return form === 'string' ? text : withMember(header, label, `${label}=${text}`)
}

/** The one parameter that we take is `type=jwks_uri`, which says what a URL means without it too. */
function agentIn([value, parameters]: Item | InnerList): Agent | undefined {
  const isPlain = [...parameters].every(([name, type]) => name === 'type' && String(type) === 'jwks_uri')
  return isPlain ? agentAt(value) : undefined
}

const unreadable = (): Fault =>
  malformed('Signature-Agent must hold an https URL in quotes, with no parameters')

/** The agent that this signature names. Only what it covers counts, since anyone can add to the header. */
export function readAgent(
  header: string | undefined,
  { label, components }: Pick<SignatureInput, 'label' | 'components'>,
): Agent | Fault {
  const isCovered = (text: string): boolean => components.some((component) => component.text === text)
  const coversAll = isCovered(AGENT_HEADER)
  if (header === undefined) return notCovered(AGENT_HEADER)
  if (header.startsWith('"')) {
    if (!coversAll) return notCovered(AGENT_HEADER)
    const item = tryParse(parseItem, header)
    const agent = item && agentIn(item)
    // This form always means the origin's well-known path.
    return agentAt(agent && new URL(agent.url).origin) ?? unreadable()
  }
  const members = readDictionary(header)
  if (!members) return unreadable()
  const covered = [...members.keys()].filter((name) => coversAll || isCovered(coveredMember(name)))
  // Earlier drafts let the member have any name.
  const name = covered.length === 1 ? covered[0] : covered.find((name) => name === label)
  if (name === undefined) return notCovered(coveredMember(label))
  return agentIn(members.get(name)!) ?? unreadable()
}
