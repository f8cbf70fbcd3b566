// Node writes a response within `end`, so handlers and frameworks may close its socket right after. Ours leaves later.
import type { NodeResponse } from '../../internal/http/node-types.js'

const MAX_DESTROY_DELAY_MS = 1000

type Close = (...args: unknown[]) => unknown
interface Connected {
  /** A pipelined response has none until its turn. */
  socket?: Record<'end' | 'destroy', Close> | null
  /** HTTP/2's response has it, and shares its socket with others. */
  stream?: unknown
}

/** Makes closing the response's socket wait for the function that this gives. A socket that fails closes at once. */
export function delayClosing(response: NodeResponse): (() => void) | undefined {
  const { socket, stream } = response as Connected
  if (!socket || stream) return undefined
  const { end, destroy } = socket
  const delayed: [Close, unknown[]][] = []
  let timer: ReturnType<typeof setTimeout> | undefined
  const release = (): void => {
    socket.end = end
    socket.destroy = destroy
    clearTimeout(timer)
    for (const [close, args] of delayed.splice(0)) close.apply(socket, args)
  }
  const endLater: Close = (...args) => {
    delayed.push([end, args])
    return socket
  }
  const destroyLater: Close = (...args) => {
    if (args[0]) return destroy.apply(socket, args)
    delayed.push([destroy, args])
    timer ??= setTimeout(release, MAX_DESTROY_DELAY_MS)
    return socket
  }
  socket.end = endLater
  socket.destroy = destroyLater
  return release
}
