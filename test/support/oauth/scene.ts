import { sandbox } from '../sandbox.ts';
import { protectedServer } from './protected-server.ts';
import { scriptedIssuer } from './scripted-issuer.ts';

/** A sandbox whose one server, `notes`, is behind a scripted issuer. */
export async function scene(entry = { auth: 'oauth' }, settings = {}) {
  const box = sandbox();
  const issuer = await scriptedIssuer(box);
  const server = await protectedServer(box, issuer);
  box.configure({ notes: { url: server.url, ...entry } }, settings);
  return {
    box,
    issuer,
    server,
    call: (tool = 'read', options = {}) => box.run(['call', `mcp__notes__${tool}`], options),
  };
}
