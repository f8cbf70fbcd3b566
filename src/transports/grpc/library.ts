// The parts of `@grpc/grpc-js` that the interceptors use, described by shape.

export interface MetadataLike {
  get(key: string): unknown[]
  set(key: string, value: string | Uint8Array): void
  remove(key: string): void
  clone(): MetadataLike
}

export interface CallStatus {
  code: number
  details: string
  metadata?: MetadataLike | null | undefined
}

export interface ClientListener {
  onReceiveMetadata(metadata: MetadataLike): void
  onReceiveMessage(message: unknown): void
  onReceiveStatus(status: CallStatus): void
}

export interface ClientCall {
  start(metadata: MetadataLike, listener?: Partial<ClientListener>): void
  sendMessageWithContext(context: object, message: unknown): void
  startRead(): void
  halfClose(): void
  cancelWithStatus(code: number, details: string): void
  getPeer(): string
  getAuthContext(): unknown
}

export interface ServerListener {
  onReceiveMetadata(metadata: MetadataLike): void
  onReceiveMessage(message: unknown): void
  onReceiveHalfClose(): void
  onCancel(): void
}

export interface ServerCall {
  start(listener: ServerListener): void
  sendMessage(message: unknown, callback: () => void): void
  sendStatus(status: CallStatus): void
  startRead(): void
}

export interface Method {
  path: string
  requestStream: boolean
  responseStream: boolean
}

export interface ClientMethod extends Method {
  requestSerialize(message: unknown): Uint8Array
  responseDeserialize(bytes: Uint8Array): unknown
}

export interface ServerMethod extends Method {
  /** Another name that its handler may have. */
  originalName?: string
  requestDeserialize(bytes: Uint8Array): unknown
  responseSerialize(message: never): Uint8Array
}

/** How one side turns its messages into bytes, and the other side's bytes into messages. */
export interface Codec {
  encode(message: unknown): Uint8Array
  decode(bytes: Uint8Array): unknown
}

export interface CallCredentialsLike {
  generateMetadata(call: never): Promise<MetadataLike>
}

/** The part of the `@grpc/grpc-js` module that is used. Pass the module itself. */
export interface GrpcModule<Client = unknown, Server = unknown> {
  Metadata: new () => MetadataLike
  credentials: {
    createFromMetadataGenerator(
      generate: (call: unknown, give: (error: Error | null, metadata?: never) => void) => void,
    ): CallCredentialsLike
  }
  InterceptingCall: new (next: never) => Client
  ServerInterceptingCall: new (next: never) => Server
}
