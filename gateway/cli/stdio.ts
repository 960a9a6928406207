import type { Duplex } from 'node:stream';
import type { ViewOptions } from '../../config/view-options.ts';
import { errorText } from '../../system/error-text.ts';
import { waitAtMost } from '../../system/waiting.ts';
import type * as Modes from '../app/modes.ts';
import { type Destination, dial, NoGateway, tryDial } from '../link/dial.ts';
import { Link } from '../link/link.ts';
import { type CommonOptions, contextOf } from './context.ts';
import { say } from './terminal.ts';

export interface StdioCommandOptions extends CommonOptions, ViewOptions {
  server?: string;
  standalone?: boolean;
}

export type LoadGateway = () => Promise<typeof Modes>;

/** An editor that has closed stdin waits only a few seconds before it kills this process. */
const END_OF_INPUT_TIMEOUT_MS = 5000;
const SIGNAL_TIMEOUT_MS = 20_000;

/** The command that editors launch. It loads the gateway's code only if it has to run a gateway itself. */
export async function runLink(options: StdioCommandOptions, loadGateway: LoadGateway): Promise<number> {
  const { locations, caller } = contextOf(options);
  const { server, expose, profile, names, editorAsks, editor } = options;
  const view = { expose, profile, names, editorAsks, editor };
  if (options.standalone) {
    const { runStandalone } = await loadGateway();
    return runStandalone(locations, { caller, only: server, options: view }, END_OF_INPUT_TIMEOUT_MS).then(() => 0);
  }
  const destination: Destination = { locations, caller, earlier: 0, server, options: view };
  let own: Modes.InProcessGateway | undefined;
  const connect = async (): Promise<Duplex> => {
    try {
      return own ? own.connect() : await dial(destination);
    } catch (error) {
      if (!(error instanceof NoGateway)) throw error;
      say(`${error.message} This editor gets a gateway of its own.`);
      own = await (await loadGateway()).openInProcess(destination);
      return own.connect();
    }
  };
  let attempt: Promise<unknown> | undefined;
  const connectAndReport = (): Promise<Duplex> => {
    const connecting = connect();
    attempt = connecting.then(
      () => undefined,
      (error: unknown) => {
        say(errorText(error));
        return error;
      },
    );
    return connecting;
  };
  const link = new Link({ connect: connectAndReport, find: () => tryDial(destination) }, process.stdin, process.stdout);

  const signalled = (): Promise<number> =>
    new Promise((resolve) =>
      ['SIGINT', 'SIGTERM', 'SIGHUP'].forEach((signal) => process.once(signal, () => resolve(SIGNAL_TIMEOUT_MS))),
    );
  const timeout = await Promise.race([link.ended.then(() => END_OF_INPUT_TIMEOUT_MS), signalled()]);
  await waitAtMost(timeout, Promise.race([link.answered(), signalled()]));
  const connectError = await waitAtMost(END_OF_INPUT_TIMEOUT_MS, attempt ?? Promise.resolve());
  link.close();
  await own?.close();
  return connectError ? 1 : 0;
}
