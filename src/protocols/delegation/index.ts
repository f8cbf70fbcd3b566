export type { Grant, GrantScope, GrantToken } from '../../internal/grant.js'
export { type DelegateGrantOptions, type IssueGrantOptions, delegateGrant, issueGrant } from './issue.js'
export {
  type AcceptGrantsOptions,
  type AcceptedGrants,
  type GrantResult,
  type VerifyGrantOptions,
  acceptGrants,
  grantOf,
  inspectGrant,
  verifyGrant,
} from './verify.js'
