const EXTENSION_ORIGIN = /^(?:chrome|moz|safari-web)-extension:\/\/[\w-]+$/

/**
 * Whether to accept a WebSocket upgrade with this `Origin` header: yes if there is none, if it is a browser
 * extension's, or if it is one of `alsoAllowed`. Answer the rest with 403, since any web page can dial loopback.
 */
export function isAllowedOrigin(
  origin: string | null | undefined,
  alsoAllowed: readonly string[] = [],
): boolean {
  if (origin === undefined || origin === null) return true
  return EXTENSION_ORIGIN.test(origin) || alsoAllowed.some((allowed) => allowed === origin)
}
