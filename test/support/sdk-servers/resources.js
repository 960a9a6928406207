// The resources of legacy.js and modern.js. They are listed and read here, not by the SDKs, whose own handlers
// cannot serve a resource without listing it.
export const APP_URI = 'ui://app/main';
export const UNLISTED_URI = 'test://unlisted/report';

export function createResources(label) {
  const plain = (uri, name) => ({ uri, name, mimeType: 'text/plain', text: `${name} from ${label}` });
  const listed = [
    plain('test://shared', 'shared'),
    {
      uri: APP_URI,
      name: 'app',
      mimeType: 'text/html;profile=mcp-app',
      text: `<!doctype html><p>app from ${label}</p>`,
    },
  ];

  function find(uri) {
    if (uri === UNLISTED_URI) return plain(uri, 'unlisted');
    const id = /^test:\/\/items\/([^/]+)$/.exec(uri)?.[1];
    return id === undefined ? listed.find((resource) => resource.uri === uri) : plain(uri, `item ${id}`);
  }

  function read(uri) {
    const found = find(uri);
    return found && { contents: [{ uri, mimeType: found.mimeType, text: found.text }] };
  }

  return {
    read,
    add: (name) => listed.push(plain(`test://${name}`, name)),
    list: () => ({ resources: listed.map(({ uri, name, mimeType }) => ({ uri, name, mimeType })) }),
    /** Installs the SDK's resource handlers, so it must come before the caller replaces two of them. */
    registerTemplate(server, ResourceTemplate) {
      const template = new ResourceTemplate('test://items/{id}', {
        list: undefined,
        complete: { id: (typed) => ['1', '12', '2'].filter((id) => id.startsWith(typed)) },
      });
      server.registerResource('item', template, { mimeType: 'text/plain' }, (uri) => read(uri.href));
    },
  };
}
