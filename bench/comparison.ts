/** One contender's work, ready to be timed. */
export interface Job {
  /** Timed. It must do real work on distinct inputs and throw on a wrong result. Aim for 1 to 20 ms a call. */
  run(): unknown
  /** How many operations one call of `run` does. Default 1. */
  operations?: number
  /** Not timed. Runs before each `run`, for instance to sign fresh messages or empty a replay store. */
  prepare?(): unknown
  /** Not timed. Runs once at the end; what it returns, if text, is shown as a note on the row. */
  close?(): unknown
}

export type Contender = () => Job | Promise<Job>

/** One row of the table. A suite in bench/suites/ exports a list of these as its default. */
export interface Comparison {
  work: string
  /** Set up and timed once on each backend. A child process should be told `backend()`. */
  ours: Contender
  /** The ratio is the fastest peer's time over ours on WASM. With no peers, it is pure TS's time over that. */
  peers: Record<string, Contender>
  /** Reported beside the peers, and left out of the ratio. */
  context?: Record<string, Contender>
  /** The name of one in `context`. With it, the ratio is of the times that the peer and we add to that one's. */
  baseline?: string
  /** The least ratio that we aim for. */
  target?: number
  /** For a job of many seconds, which is timed once, with no warm-up. */
  isLong?: boolean
}
