import { useBackend } from 'sealwire'
import { runSuite } from '../suite.js'

const parameters = new URLSearchParams(location.search)
let refusedCompiles = 0
document.addEventListener('securitypolicyviolation', ({ blockedURI }) => {
  if (blockedURI === 'wasm-eval') refusedCompiles++
})

if (parameters.has('pure')) useBackend('pure')
const output = document.createElement('output')
output.textContent = JSON.stringify({ ...(await runSuite(parameters.get('echo')!)), refusedCompiles })
document.body.append(output)
