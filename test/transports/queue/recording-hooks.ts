import type { QueueConsumerOptions } from 'sealwire/queue'

export interface Seen {
  handled: { content: string; atMs: number }[]
  dead: string[]
}

/** Hooks that note what reaches them. The handler throws on the job `poison`. They run in workerd too. */
export function recordingHooks(): { seen: Seen; hooks: QueueConsumerOptions } {
  const seen: Seen = { handled: [], dead: [] }
  const hooks: QueueConsumerOptions = {
    onMessage(content) {
      if (content === 'poison') throw new Error('poison')
      seen.handled.push({ content, atMs: Date.now() })
      return content.toUpperCase()
    },
    onDeadLetter: ({ rejection }) => seen.dead.push(rejection.code),
  }
  return { seen, hooks }
}
