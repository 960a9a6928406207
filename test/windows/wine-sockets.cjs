// Preloaded under Wine only. Wine fails a TCP connection if keep-alive is switched on while it connects, as `fetch` does.
require('node:net').Socket.prototype.setKeepAlive = function () {
  return this;
};
