// Loaded with --import into a server that would listen on every interface. It binds loopback instead, on a free
// port, and prints that port's origin as its first line.
import { Server } from 'node:net';

const { listen } = Server.prototype;
console.log = console.error;

Server.prototype.listen = function (...args) {
  this.once('listening', () => process.stdout.write(`http://127.0.0.1:${this.address().port}\n`));
  return listen.call(this, 0, '127.0.0.1', ...args.filter((argument) => typeof argument === 'function'));
};
