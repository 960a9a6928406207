// Preloaded in the gateway. A kept home must belong to the same account, whoever runs the tests and wherever they do.
const os = require('node:os');

const account = { ...os.userInfo(), username: 'owner' };
os.userInfo = () => account;
os.hostname = () => 'host';
require('node:module').syncBuiltinESMExports();
