import { createSignedFetch } from 'sealwire/http'
import { party } from '../../support/parties.js'

Object.assign(globalThis, { signedFetch: createSignedFetch({ ...party('client', 'api'), recipient: 'api' }) })
