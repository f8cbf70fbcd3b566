import {
  type Envelope,
  type Format,
  type Receiver,
  type Sender,
  receiverSettings,
  refuseOneWayEncryption,
  senderSettings,
} from '../../binding/index.js'
import type { SealwireError } from '../../errors.js'
import type { BytesLike } from '../../internal/bytes.js'
import { MAX_TIMER_MS, requireDuration } from '../../internal/deadline.js'
import { optionChecker } from '../../internal/option-names.js'
import { requireBoolean, requireFunction, requireId, requireInteger } from '../../internal/options.js'
import { MAX_WINDOW_BYTES } from './protocol.js'

/** How a channel ended. `ok` means that the peer signed off, and that everything it sent was handled. */
export type ChannelEnd = { ok: true } | { ok: false; error: SealwireError }

/** A WebSocket connection whose messages are signed, verified and kept in order. */
export interface Channel {
  /** Who is at the other end, once that is proved. */
  readonly peer: string | undefined
  /** Resolves to `true` when the peer has proved who it is, or `false` if the channel ends first. */
  readonly opened: Promise<boolean>
  /** Resolves when the channel has ended and the last handler has finished. Never rejects. */
  readonly closed: Promise<ChannelEnd>
  /** Resolves when the peer has room for the message, so await it to keep pace. May be called at once. */
  send(data: string | BytesLike): Promise<void>
  /** Sends what is waiting, handles the peer's last messages, and then closes the socket. */
  close(): void
}

/** What `openChannel` and `acceptChannel` take. */
export interface ChannelOptions {
  sender: Sender<Format>
  receiver: Receiver
  /** The only sender that may be at the other end. */
  peer?: string
  /**
   * Gets each verified message. If it returns a promise, the next message waits for it. If it fails, the channel
   * closes.
   */
  onMessage(data: string | Uint8Array, envelope: Envelope, channel: Channel): unknown
  /** Puts messages that are sent in the same tick under one signature. Default `true`. */
  batch?: boolean
  /** How far the peer may run ahead of `onMessage`. Default 4 MiB, at most 32 MiB. */
  windowBytes?: number
  /** How much may wait for the peer before the channel gives up on it. Default 64 MiB. */
  maxBacklogBytes?: number
  /** The time allowed for opening, and for the peer's silence while closing. Default 30 seconds. */
  timeoutMs?: number
  /** The time between pings. A peer that is silent for three of these is given up. Default 10 seconds. */
  heartbeatMs?: number
}

export interface ChannelSettings extends Required<Omit<ChannelOptions, 'peer'>> {
  peer: string | undefined
  /** Whether the sender does. */
  encrypts: boolean
  /** The receiver's. */
  maxBytes: number
  /** How long to wait for a peer that is alive, but handles nothing. */
  stallMs: number
}

const checkOptions = /* @__PURE__ */ optionChecker<ChannelOptions>({
  sender: [],
  receiver: [],
  peer: ['recipient', 'peerId', 'peerAgentId'],
  onMessage: ['handler'],
  batch: ['batching'],
  windowBytes: [],
  maxBacklogBytes: ['backlogBytes'],
  timeoutMs: [],
  heartbeatMs: ['keepAliveMs', 'pingIntervalMs'],
})

const MIB = 1_048_576

export function channelSettings(options: ChannelOptions): ChannelSettings {
  checkOptions(options)
  refuseOneWayEncryption('WebSocket', options)
  const { encrypts } = senderSettings(options.sender)
  const { sender, receiver, peer, onMessage, batch = true, heartbeatMs = 10_000 } = options
  const { windowBytes = 4 * MIB, maxBacklogBytes = 64 * MIB, timeoutMs = 30_000 } = options
  requireBoolean('batch', batch)
  return {
    sender,
    receiver,
    encrypts,
    maxBytes: receiverSettings(receiver).maxBytes,
    peer: peer === undefined ? undefined : requireId('peer', peer),
    onMessage: requireFunction('onMessage', onMessage),
    batch,
    windowBytes: requireInteger('windowBytes', windowBytes, {
      min: 1024,
      max: MAX_WINDOW_BYTES,
      unit: 'bytes',
    }),
    maxBacklogBytes: requireInteger('maxBacklogBytes', maxBacklogBytes, { unit: 'bytes' }),
    timeoutMs: requireDuration('timeoutMs', timeoutMs),
    stallMs: Math.min(10 * timeoutMs, MAX_TIMER_MS),
    heartbeatMs: requireDuration('heartbeatMs', heartbeatMs),
  }
}
