import { homedir } from 'node:os';
import { join } from 'node:path';
import { folderName, type Locations, protectedPaths, userFolder } from '../../config/locations.ts';
import type { LocalTarget, Server } from '../../config/resolve.ts';
import { findProgram } from '../../system/command-diagnosis.ts';
import { childEnvironment } from '../../system/environment.ts';
import { errorCode, errorText } from '../../system/error-text.ts';
import { type Grants, isWithinAny } from '../../system/sandbox/grants.ts';
import type { SandboxRequest } from '../../system/sandbox/request.ts';
import { Unreachable } from '../connector.ts';
import { cannotStart, checkFolder, type Launcher, type ServerProcess } from '../launcher.ts';
import type { BlockTable } from './block-table.ts';
import { BlockWatch } from './block-watch.ts';

/** The lasting home of a confined server. No two members, projects or servers share one. */
export function privateHome(locations: Locations, name: string, { member, project }: LocalTarget): string {
  const owner = member === undefined ? locations.home : userFolder(locations, member);
  return join(owner, 'homes', folderName(name, [name, project ?? null]));
}

/** Runs a server that has a sandbox inside it, or not at all. Other servers pass through unchanged. */
export class SandboxLauncher implements Launcher {
  constructor(
    private readonly inner: Launcher,
    private readonly locations: Locations,
    private readonly blocks: BlockTable,
  ) {}

  async launch(server: Server, target: LocalTarget): Promise<ServerProcess> {
    if (!target.sandbox) return this.inner.launch(server, target);
    const { name } = server;
    const [{ Sandbox }, { findMechanism }] = await Promise.all([
      import('../../system/sandbox/sandbox.ts'),
      import('../../system/sandbox/mechanism.ts'),
    ]);
    const refuse = (error: unknown): never => {
      const choice =
        errorCode(error) === 'ENOSPC' || errorCode(error) === 'EFBIG'
          ? 'Free some space on the disk.'
          : 'To run it unconfined, give its entry "sandbox": false.';
      throw new Unreachable(name, `cannot start in its sandbox. ${errorText(error)} ${choice}`);
    };
    const mechanism = await findMechanism(target.sandbox).catch(refuse);
    const request = this.#request(name, target, target.sandbox);
    const watch = new BlockWatch(name, target.sandbox.isForMember === true, (block) =>
      this.blocks.record({ server: name, project: target.project }, block),
    );
    const { sandbox, command } = await Sandbox.prepare(request, (block) => watch.add(block), mechanism).catch(refuse);
    try {
      const confined = { ...target, ...command, args: [...command.args], inherited: {}, sandbox: undefined };
      const started = await this.inner.launch(server, confined);
      sandbox.attach(started.child);
      watch.follow(started.child, sandbox);
      return {
        child: started.child,
        explain: (error) => started.explain(error),
        explainBlocks: (text, since) => watch.explain(text, since),
        stop: async () => {
          await sandbox.stop(started.child).catch(() => {});
          await started.stop();
          await sandbox.close();
        },
      };
    } catch (error) {
      await sandbox.close();
      throw error;
    }
  }

  #request(name: string, target: LocalTarget, grants: Grants): SandboxRequest {
    checkFolder(name, target);
    const path = childEnvironment(target.inherited, target.env).PATH ?? '';
    const file = findProgram(target.command, { cwd: target.cwd, path });
    if (!file) throw cannotStart(name, target, Object.assign(new Error(), { code: 'ENOENT' }));
    const home = privateHome(this.locations, name, target);
    // A server with no folder of its own starts in the person's home, which is now the private one.
    const startsAtHome = target.cwd === homedir() && !isWithinAny(target.cwd, [...grants.read, ...grants.write]);
    const { args, env, inherited, ownFolders } = target;
    const cwd = startsAtHome ? home : target.cwd;
    return {
      file,
      args,
      cwd,
      env,
      inherited,
      grants,
      ownFolders,
      protectedPaths: protectedPaths(this.locations),
      home,
    };
  }
}
