// A preload for the peers, since supergateway cannot be told where to bind. Whatever a server asks for, it gets a free
// port of 127.0.0.1, which the parent is told.
import { Server } from 'node:net'

const { listen } = Server.prototype
Server.prototype.listen = function (...args) {
  this.once('listening', () => process.send(this.address()))
  return listen.call(
    this,
    0,
    '127.0.0.1',
    args.find((argument) => typeof argument === 'function'),
  )
}
process.on('disconnect', () => process.kill(process.pid))
