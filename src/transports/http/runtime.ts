/** Workers compress a response by its `Content-Encoding`, and their `fetch` has no `redirect: 'error'`. */
export const isWorkers = (): boolean => 'WebSocketPair' in globalThis
