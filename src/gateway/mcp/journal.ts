// Tells the gateway's log and its audit log of each call and each refusal.
import { clip } from '../../mcp/gateway/answer.js'
import type { Journal } from '../../mcp/gateway/audit.js'
import type { Telemetry } from '../../messaging/telemetry.js'
import { grantFields } from '../../protocols/audit/entry.js'
import type { CallAudit } from '../audit.js'
import type { Log } from '../log.js'

const FIXES: Partial<Record<string, string>> = {
  missing_signature: "Run the client through 'sealwire connect'",
  unknown_key:
    'If it should be a caller, add its public key to callers, under the id and keyId that it signs with, and not as revoked',
  bad_signature: 'Check that its entry in callers has the public half of the key that it signs with',
  wrong_recipient: "Check that its --peer-key is this gateway's, or give it this gateway's id as --peer",
  method_not_allowed:
    'To allow it, add it to allowedMethods. Logging and events also need "isolation": "session"',
  tool_not_allowed: "To allow it, add it to allowedTools, and for a delegate to its grant's scopes",
  prompt_not_allowed: 'To allow it, add it to allowedPrompts',
  resource_not_allowed: 'To allow it, add it to allowedResources',
  arguments_not_allowed: 'The rule is in toolRules',
  grant_required: 'Give it a grant, and run connect with --grant',
}

const RAISE_LIMIT = 'If such requests are wanted, raise maxBytes'

export function createJournal(log: Log, audit: CallAudit | undefined): Journal {
  return {
    begin:
      audit &&
      (async (entry) => {
        const end = await audit.begin(entry)
        return ({ error, result }) =>
          end({ status: error?.code, isError: error !== undefined || result?.isError === true })
      }),
    noteDenial({ sender, keyId, method, target, grant }, code, message) {
      // `connect` meets it after each restart, and goes on by itself.
      if (code === 'no_session') return
      log.refusal(code, message, sender, FIXES[code])
      audit?.noteRefusal({ code, sender, keyId, method, path: target && clip(target), ...grantFields(grant) })
    },
  }
}

/** For the messages that fail verification. The audit log only counts them. */
export function noteStrangers(
  log: Log,
  audit: CallAudit | undefined,
  next: Telemetry | undefined,
): Telemetry {
  return (event) => {
    next?.(event)
    if (!event.code) return
    log.refusal(
      event.code,
      event.reason!,
      event.sender,
      event.reason!.includes('exceeds') ? RAISE_LIMIT : FIXES[event.code],
    )
    audit?.noteRefusal({ code: event.code })
  }
}
