import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { join } from 'node:path'
import { onTestFinished, vi } from 'vitest'
import { findProgram, freePort, temporaryFolder } from './programs.js'

export const nginxPath = findProgram('nginx')

const TEMPORARY_FILES = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']

/**
 * Runs real nginx on loopback until the test ends, and gives its origin. `directives` go in its `server` block, and
 * may use the cache zone `shared`. Everything else is nginx's default.
 */
export async function startNginx(directives: string): Promise<string> {
  const folder = temporaryFolder()
  // Started by root, its worker runs as another user.
  chmodSync(folder.path, 0o755)
  const port = await freePort()
  writeFileSync(
    join(folder.path, 'nginx.conf'),
    `daemon off; pid nginx.pid; events {}
    http {
      access_log off;
      ${TEMPORARY_FILES.map((name) => `${name}_temp_path ${name};`).join(' ')}
      proxy_cache_path cache keys_zone=shared:1m;
      server { listen 127.0.0.1:${port}; ${directives} }
    }`,
  )
  const nginx = spawn(nginxPath!, ['-p', folder.path, '-c', 'nginx.conf', '-e', 'stderr'])
  let log = ''
  nginx.stderr.on('data', (text) => (log += text))
  onTestFinished(async () => {
    if (nginx.kill()) await once(nginx, 'exit')
    folder.remove()
  })
  await vi.waitFor(async () => {
    const socket = connect(port, '127.0.0.1')
    await once(socket, 'connect').catch(() => Promise.reject(new Error(`nginx did not start: ${log}`)))
    socket.destroy()
  }, 10_000)
  return `http://127.0.0.1:${port}`
}
