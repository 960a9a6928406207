// One resource, which a modern server says that any cache may share.
export default function publicResource(server) {
  server.capabilities.resources = {};
  Object.assign(server.methods, {
    'resources/list': () => ({ resources: [{ uri: 'doc://a', name: 'a' }] }),
    'resources/read': ({ uri }) => ({ contents: [{ uri, text: 'A' }], ttlMs: 5, cacheScope: 'public' }),
  });
}
