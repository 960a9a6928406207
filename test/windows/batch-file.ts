import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

/** Wraps an entry in a batch file, as npm does for each program that it installs. */
export function throughBatchFile(box, { args: [script, options] }) {
  const folder = join(box.root, 'My Tools (x86)');
  const url = JSON.stringify(pathToFileURL(script).href);
  box.write(join(folder, 'start.mjs'), `process.argv.splice(2, 0, process.env.SERVER_OPTIONS); await import(${url});`);
  const command = box.write(join(folder, 'serve.cmd'), `@"${process.execPath}" "%~dp0start.mjs" %*\r\n`);
  return { command, env: { SERVER_OPTIONS: options } };
}
