import { dirname, join, relative } from 'node:path';
import type { Caller, Config } from '../config/load.ts';
import type { Locations } from '../config/locations.ts';
import { lockFileOf } from '../config/lock-file.ts';
import { formatProblem, type Problem, startOf } from '../config/problems.ts';
import { isTrusted, type Trustable, type TrustRecord } from '../config/trust.ts';
import type { FileWatcher } from '../config/watch.ts';
import { digest } from '../system/digest.ts';
import { parsePolicyFile, type PolicyFile } from './file.ts';
import { type HandlerFile, handlerFiles } from './handler-files.ts';
import type { Handlers } from './handlers.ts';
import type { Layer } from './layer.ts';
import { Policy } from './policy.ts';
import { ProtectedPaths } from './protected-paths.ts';

export interface LoadedPolicy {
  policy: Policy;
  problems: Problem[];
  /** The project files that wait for `gateway trust`. */
  untrusted: (Trustable & { file: string; content: PolicyFile; handlerFiles: string[] })[];
}

/** A proposed policy that is not in force, and the file that it would replace. */
export interface Proposal {
  content: PolicyFile;
  file: string;
  replaces: string;
}

export function teamFile({ policy }: Locations, team: string): string {
  return join(dirname(policy), 'teams', `${team}.json`);
}

/** Loads the policy layers that apply to a caller, from the last good content of each file. */
export class PolicyLoader {
  constructor(
    private readonly locations: Locations,
    private readonly watcher: FileWatcher,
    private readonly handlers: Pick<Handlers, 'runner'>,
  ) {}

  load(caller: Caller, config: Config, trust: TrustRecord | undefined): LoadedPolicy {
    const { locations } = this;
    const problems: Problem[] = [];
    const untrusted: LoadedPolicy['untrusted'] = [];
    const folder = dirname(locations.policy);
    const layers = [
      this.globalLayer(problems),
      ...caller.teams.map((team) => this.layer('team', teamFile(locations, team), folder, problems)),
    ];
    for (const { root, policy: file, isPrivate } of config.projects) {
      const layer = this.layer('project', file, root, problems);
      const { content } = layer;
      // Few projects have a private policy, so a missing one is not shown as a layer.
      if (isPrivate && !content && !layer.fault) continue;
      const files = this.#filesOf(content);
      const handlers = content && files.map(({ path, checksum }) => [relative(root, path), checksum]);
      const trustable = { root, item: 'policy', digest: digest([content?.content, handlers]) };
      layer.isTrusted = !content || isPrivate === true || isTrusted(trust, trustable);
      layers.push(layer);
      if (layer.isTrusted || !content) continue;
      untrusted.push({ ...trustable, file, content, handlerFiles: files.map(({ path }) => path) });
      const waiting = Object.values(content.rules)
        .flat()
        .find(({ written }) => (written.action ?? 'approve') === 'approve');
      const message = `Until it is trusted, this policy approves nothing and its handlers do not run. Run \`gateway trust\` in ${root}.`;
      if (waiting) problems.push({ ...waiting.place, message });
    }
    const handlers = layers.flatMap((layer) => (layer.isTrusted ? this.#filesOf(layer.content) : []));
    const own = new ProtectedPaths([
      locations.home,
      locations.servers,
      lockFileOf(locations.servers),
      locations.policy,
      join(folder, 'teams'),
      ...handlers.map(({ path }) => path),
    ]);
    return { policy: new Policy(layers, caller, own, config), problems, untrusted };
  }

  globalLayer(problems: Problem[]): Layer {
    const { policy } = this.locations;
    return this.layer('global', policy, dirname(policy), problems);
  }

  layer(source: Layer['source'], file: string, base: string, problems: Problem[]): Layer {
    const parse = (text: string): PolicyFile => parsePolicyFile(text, file, source === 'global');
    const { value: content, faults, outdatedBy } = this.watcher.file(`${source} policy`, file, parse);
    const found = [...faults];
    if (source === 'team' && !content && found.length === 0) {
      found.push({
        ...startOf(file),
        message: 'This team has no policy file. Create it, or check the name of the team.',
      });
    }
    const fault = !content && found[0] ? formatProblem(found[0]) : undefined;
    for (const { handler, place } of Object.values(content?.rules ?? {}).flat()) {
      if (handler && !handlerFiles(handler, this.watcher)[0]?.checksum)
        found.push({ ...place, message: `The handler ${handler} cannot be read, so this rule rejects.` });
    }
    problems.push(...found);
    return { source, file, base, content, fault, outdatedBy, isTrusted: true, handlers: this.#runners(content) };
  }

  /**
   * Returns the policy with the proposal applied. It is unchanged if the replaced file does not apply to the caller.
   */
  propose(policy: Policy, { content, file, replaces }: Proposal): Policy {
    const proposed = {
      file,
      content,
      fault: undefined,
      outdatedBy: undefined,
      isTrusted: true,
      handlers: this.#runners(content),
    };
    return policy.withLayers(
      policy.layers.map((layer) => (layer.file === replaces ? { ...layer, ...proposed } : layer)),
    );
  }

  #runners(content: PolicyFile | undefined): Layer['handlers'] {
    return new Map(
      content?.handlers.map((path) => [path, this.handlers.runner(path, handlerFiles(path, this.watcher))]),
    );
  }

  #filesOf(content: PolicyFile | undefined): HandlerFile[] {
    return content?.handlers.flatMap((path) => handlerFiles(path, this.watcher)) ?? [];
  }
}
