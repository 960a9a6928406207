import { join } from 'node:path';
import type { Locations } from '../locations.ts';
import { readTextFile } from '../text-file.ts';
import { mapTexts } from './values.ts';

const PROGRAM = /(?:^|[\\/\s"'])(?:colony-)?gateway(?:@[\w.^~-]+|\.(?:js|cmd|exe|ps1))?(?:$|[\s"'])/;
/** Someone else's package or image, such as `@acme/gateway`. */
const NAMESAKE = /^@?\w[\w.-]*\/(?:[\w.-]+\/)*gateway(?:@\S+)?$/;

/** Whether an editor's entry leads to a gateway: by its command, its port on this machine, or its token. */
export function isGatewayEntry(raw: unknown, { home }: Locations): boolean {
  const words: string[] = [];
  const launch: string[] = [];
  mapTexts(raw, (text, path) => {
    if (path[0] !== 'description') words.push(text);
    if (path.includes('command') || path.includes('args')) launch.push(text);
    return text;
  });
  const line = launch.filter((word) => !NAMESAKE.test(word)).join(' ');
  const program = PROGRAM.exec(line);
  if (program && /(?:^|\s)stdio(?:$|[\s"'])/.test(line.slice(program.index))) return true;

  const port = /^\d+$/.test(process.env.MCP_PORT ?? '') ? `|${process.env.MCP_PORT}` : '';
  const address = new RegExp(
    `^https?://(?:127\\.0\\.0\\.1|localhost|\\[::1\\]):(?:9300${port})/(?:servers/[^/]+/)?mcp\\b`,
  );
  const token = readTextFile(join(home, 'token'))?.text.trim();
  return words.some((word) => address.test(word) || (token && word.includes(token)));
}
