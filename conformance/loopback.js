// Loaded with --import into the suite, whose mock servers would otherwise listen on every interface.
import { Server } from 'node:net';

// Giving `listen` a host would make it bind later, and the suite reads the port at once. This is the step that binds.
const BIND = '_listen2';
const bind = Server.prototype[BIND];
if (!bind) throw new Error(`Cannot keep the suite's servers on loopback under Node ${process.versions.node}.`);

Server.prototype[BIND] = function (address, port, family, ...rest) {
  return address ? bind.call(this, address, port, family, ...rest) : bind.call(this, '127.0.0.1', port, 4, ...rest);
};
