/** Whether this is workerd, whose `Response` and `fetch` differ from the standard's. */
export const isWorkers = (): boolean => 'WebSocketPair' in globalThis
