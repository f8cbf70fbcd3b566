/** Whether this is workerd, whose `Response` and `fetch` differ from the standard, and where I/O belongs to one request. */
export const isWorkers = (): boolean => 'WebSocketPair' in globalThis
