/** A declared entry matches itself; one that ends in `*` matches every longer key that starts with the rest. */
export function matchesDeclaredKey(key: string, declared: readonly string[]): boolean {
  return declared.some((entry) =>
    entry.endsWith('*') ? key.length >= entry.length && key.startsWith(entry.slice(0, -1)) : key === entry,
  )
}

/** The keys that nothing declared matches, in order. */
export function undeclaredKeys(keys: readonly string[], declared: readonly string[]): string[] {
  return keys.filter((key) => !matchesDeclaredKey(key, declared))
}
