// A heuristic, not the Public Suffix List. Both ends must agree, so the rule and the names are those of
// chrischall/fetchproxy (MIT).

/** Labels that registries commonly put under a two-letter country code. */
const UNDER_COUNTRY_CODE = /^(?:ac|co|com|edu|gob|gov|mil|net|nom|org|sch)\.[a-z]{2}$/

/** Other names under which strangers get subdomains, by top-level domain. */
const SHARED_NAMES: Record<string, string> = {
  app: 'framer koyeb netlify ngrok-free ngrok railway vercel web',
  au: 'asn id',
  co: 'repl',
  com: `amplifyapp appspot awsapprunner blogspot cloudapp.azure compute-1.amazonaws
    compute.amazonaws elasticbeanstalk firebaseapp githubusercontent herokuapp herokussl
    myshopify onrender pythonanywhere s3.amazonaws trycloudflare wixsite`,
  dev: 'deno fly pages r2 replit workers',
  id: 'go my or web',
  in: 'firm gen ind',
  io: 'azurecontainer bitbucket bubbleapps editorx gitbook github gitlab ngrok readthedocs webflow',
  jp: 'ad ed gr lg ne or',
  kr: 'go ne or pe re',
  live: 'netlify',
  lt: 'loca',
  me: 'glitch',
  net: 'azureedge azurestaticapps azurewebsites cloudfront cloudfunctions ddns trafficmanager',
  org: 'duckdns dyndns eu hopto neocities no-ip zapto',
  sh: 'now surge',
  site: 'notion',
  th: 'go in or',
  uk: 'ltd me mod nhs parliament plc police',
  website: 'framer',
}

const LISTED = /* @__PURE__ */ new Set(
  /* @__PURE__ */ Object.entries(SHARED_NAMES).flatMap(([top, names]) =>
    names.split(/\s+/).map((name) => `${name}.${top}`),
  ),
)

/**
 * Says whether declaring `host` as a domain would grant the sites of unrelated owners, as `co.uk` would. It is a
 * heuristic, and does not use the Public Suffix List.
 */
export function isPublicSuffix(host: string): boolean {
  const name = host.trim().toLowerCase().replace(/\.$/, '')
  return (name !== '' && !name.includes('.')) || UNDER_COUNTRY_CODE.test(name) || LISTED.has(name)
}
