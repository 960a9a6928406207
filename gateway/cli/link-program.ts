import { parseArgs } from 'node:util';
import { keepTicksFast } from '../../system/engine.ts';
import { errorText } from '../../system/error-text.ts';
import { type LoadGateway, runLink, type StdioCommandOptions } from './stdio.ts';
import { say, UsageError } from './terminal.ts';

/**
 * The root of a second, small bundle. Every editor window runs a link, so one starts without the gateway's code and without
 * the command-line library.
 */

const OPTIONS = {
  config: { type: 'string' },
  workspace: { type: 'string' },
  team: { type: 'string', multiple: true },
  server: { type: 'string' },
  expose: { type: 'string' },
  profile: { type: 'string' },
  names: { type: 'string' },
  editor: { type: 'string' },
  'editor-asks': { type: 'boolean' },
} as const;

/** Undefined for anything but a valid link, such as `--help`, `--standalone` or a mistake. The full program handles those. */
export function linkOptions(args: string[]): StdioCommandOptions | undefined {
  try {
    const { 'editor-asks': editorAsks, ...values } =
      args.length > 0 ? parseArgs({ args, options: OPTIONS }).values : {};
    const isValid =
      /^(?:all|search|auto)$/.test(values.expose ?? 'all') && /^(?:full|short)$/.test(values.names ?? 'full');
    return isValid ? ({ ...values, editorAsks } as StdioCommandOptions) : undefined;
  } catch {
    return undefined;
  }
}

export async function runLinkProgram(options: StdioCommandOptions, loadGateway: LoadGateway): Promise<never> {
  keepTicksFast();
  const code = await runLink(options, loadGateway).catch((error: unknown) => {
    say(errorText(error));
    return error instanceof UsageError ? 2 : 1;
  });
  setTimeout(() => process.exit(code), 1000);
  await new Promise((written) => process.stdout.write('', written));
  process.exit(code);
}
