export const SECRETS = {
  stripe: 'whsec_OnlyTheTestsKnowThisStripeSecret',
  github: 'only the tests know this: é',
  slack: '0123456789abcdef0123456789abcdef',
}
