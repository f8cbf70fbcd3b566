// Node writes a response within `end`, so handlers and frameworks may close its socket right after. Ours leaves later.
import type { NodeResponse } from '../../internal/http/node-types.js'

const MAX_DESTROY_DELAY_MS = 1000

type Close = (...args: unknown[]) => unknown
type Closable = Record<'end' | 'destroy', Close>
interface Connected extends Closable {
  /** A pipelined response has none until its turn. */
  socket?: Closable | null
  /** HTTP/2's response has it, and its `socket` stands for this stream. Node's own `destroy` there must not wait. */
  stream?: unknown
}

/** Makes closing the response wait for the function that this gives. What is destroyed with an error closes at once. */
export function delayClosing(response: NodeResponse): () => void {
  const connected = response as unknown as Connected
  const replaced: [Closable, keyof Closable, Close][] = []
  const delayed: (() => void)[] = []
  let timer: ReturnType<typeof setTimeout> | undefined

  const release = (): void => {
    clearTimeout(timer)
    for (const [target, name, close] of replaced.splice(0)) target[name] = close
    for (const close of delayed.splice(0)) close()
  }
  const delay = (target: Closable, name: keyof Closable): void => {
    const close = target[name]
    const closeLater: Close = (...args) => {
      if (name === 'destroy') {
        if (args[0]) return close.apply(target, args)
        timer ??= setTimeout(release, MAX_DESTROY_DELAY_MS)
      }
      delayed.push(() => close.apply(target, args))
      return target
    }
    replaced.push([target, name, close])
    target[name] = closeLater
  }

  const { socket, stream } = connected
  if (socket) delay(socket, 'end')
  if (socket && !stream) {
    delay(socket, 'destroy')
    delay(connected, 'destroy')
  }
  return release
}
