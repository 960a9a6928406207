/**
 * Every Node program in a sandbox with a proxy loads this first. Before 22.21, Node's `fetch` ignores the proxy
 * variables, and so could reach no granted host.
 */

const direct = globalThis.fetch;
const majorVersion = parseInt(process.versions.node);

if (majorVersion >= 20 && direct && !process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) {
  let ready: Promise<void> | undefined;
  globalThis.fetch = async (...args) => {
    await (ready ??= import('undici').then(({ EnvHttpProxyAgent, setGlobalDispatcher }) =>
      setGlobalDispatcher(new EnvHttpProxyAgent()),
    ));
    return direct(...args);
  };
}
