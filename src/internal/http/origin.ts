/** Gives the origin of an http or https URL that has nothing else, such as a path or a password. */
export function bareOrigin(text: string | URL): string | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined
  return url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/` ? url.origin : undefined
}
