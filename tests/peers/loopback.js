// Loaded ahead of a peer that would listen on every interface, so that it listens on loopback.
// Giving `listen` a host would make it asynchronous, and the conformance suite reads its port at once.
import { Server } from "node:net";

const bind = Server.prototype._listen2;
Server.prototype._listen2 = function (address, port, family, ...rest) {
  return address ? bind.call(this, address, port, family, ...rest) : bind.call(this, "127.0.0.1", port, 4, ...rest);
};
