const SIGNALS = ['SIGINT', 'SIGTERM'] as const

/** Resolves at the first SIGINT or SIGTERM. A second one ends the process, in case shutting down hangs. */
export function shutdownSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    function stop(received: NodeJS.Signals): void {
      for (const signal of SIGNALS) process.off(signal, stop)
      resolve(received)
    }
    for (const signal of SIGNALS) process.on(signal, stop)
  })
}

export function onReloadSignal(reload: () => void): void {
  process.on('SIGHUP', reload)
}
