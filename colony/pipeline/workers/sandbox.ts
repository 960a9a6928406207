import { dirname } from 'node:path';
import { type Locations, protectedPaths } from '../../../config/locations.ts';
import { resolveSandbox } from '../../../config/sandbox.ts';
import type { Environment } from '../../../system/environment.ts';
import { errorText, UserError } from '../../../system/error-text.ts';
import type { ProtectedPaths } from '../../../system/sandbox/file-view.ts';
import { type Grants, isWithinAny } from '../../../system/sandbox/grants.ts';
import { findMechanism, type Mechanism } from '../../../system/sandbox/mechanism.ts';
import type { ColonyConfig } from '../config.ts';

/** Agents and checks may reach these, to install a repository's dependencies. */
const REGISTRIES = [
  'registry.npmjs.org registry.yarnpkg.com',
  'pypi.org files.pythonhosted.org',
  'index.crates.io static.crates.io',
  'proxy.golang.org sum.golang.org',
  'rubygems.org index.rubygems.org',
  'repo.maven.apache.org repo1.maven.org',
  'api.nuget.org',
].flatMap((hosts) => hosts.split(' ').map((host) => `${host}:443`));

/** What one program may use besides the config's grants. Each role has a private home of its own for one task. */
export interface Confinement {
  role: 'agent' | 'check' | 'git';
  write: string[];
  hosts?: string[];
}

/** The sandbox of agents and checks. An issue's text steers an agent, and the agent writes what the checks run. */
export class WorkerSandbox {
  private constructor(
    private readonly configured: Grants,
    readonly protectedPaths: ProtectedPaths,
  ) {}

  /** Undefined if the config switches the sandbox off. */
  static of(
    { workers, file, github }: ColonyConfig,
    locations: Locations,
    env: Environment,
  ): WorkerSandbox | undefined {
    const written = { setting: workers.sandbox, base: dirname(file ?? locations.servers) };
    const grants = resolveSandbox(written, { env, workspace: undefined });
    const { hidden, readOnly } = protectedPaths(locations);
    const ownFiles = [file, github.app?.private_key_path].filter((path) => path !== undefined);
    return grants && new WorkerSandbox(grants, { hidden: [...hidden, ...ownFiles], readOnly });
  }

  /** Throws if this machine cannot confine an agent. */
  mechanism(): Promise<Mechanism> {
    return findMechanism(this.grantsFor({ role: 'check', write: [] })).catch((error: unknown) => {
      const choice = 'To run them with all your rights instead, set workers.sandbox to false in colony.config.yaml.';
      throw new UserError(`Agents and checks cannot be confined here. ${errorText(error)} ${choice}`);
    });
  }

  mayWrite(path: string): boolean {
    return isWithinAny(path, this.configured.write);
  }

  grantsFor({ role, hosts = [] }: Confinement): Grants {
    const { read, write, network } = this.configured;
    if (role === 'git') return { read, write: [], network: [] };
    return { read, write, network: network === 'all' ? network : [...hosts, ...REGISTRIES, ...network] };
  }
}
