import { chromium } from 'playwright-core'
import { findProgram } from './programs.js'

export const chromiumPath = findProgram('chromium')

export const launchChromium = () =>
  chromium.launch({
    executablePath: chromiumPath,
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
    ],
  })
