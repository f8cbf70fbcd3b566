/** Says whether a host name is `localhost` or a loopback address. It takes no port. */
export function isLoopback(hostname: string): boolean {
  return /^(?:localhost|127(?:\.\d{1,3}){3}|::1|\[::1\])$/i.test(hostname)
}

/** The same for a `Host` header or a URL's authority. */
export const isLoopbackAuthority = (authority: string): boolean =>
  isLoopback(authority.replace(/:\d{1,5}$/, ''))
