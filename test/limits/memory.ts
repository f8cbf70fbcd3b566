const MIB = 1_048_576
const inMib = (bytes: number) => Math.round((bytes / MIB) * 10) / 10

/** In MiB. `held` is the heap and all buffers after a collection, which needs `--expose-gc`. */
export function readMemory() {
  // The first collection only queues buffers for release.
  gc!()
  gc!()
  const { heapUsed, external, rss } = process.memoryUsage()
  return {
    held: inMib(heapUsed + external),
    resident: inMib(rss),
    peak: inMib(process.resourceUsage().maxRSS * 1024),
  }
}
