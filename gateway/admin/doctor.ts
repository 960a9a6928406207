import { existsSync } from 'node:fs';
import type { ConfiguredServer } from '../../config/load.ts';
import type { Locations } from '../../config/locations.ts';
import { formatProblem } from '../../config/problems.ts';
import type { Pool, ServerBinding } from '../../connectors/pool.ts';
import type { VaultStatus } from '../../connectors/vault/vault.ts';
import type { Secrets } from '../../system/secrets.ts';
import { Semaphore, waitAtMost } from '../../system/waiting.ts';
import { commandLine } from '../calls/server-change.ts';
import type { CallerContext } from '../catalog/caller-contexts.ts';
import type { Catalogs } from '../catalog/catalogs.ts';
import { overrideWarnings } from '../catalog/routing-warnings.ts';
import { findTools } from '../catalog/search/tool-search.ts';
import type { Health, StoreStatus } from './health.ts';

export interface DoctorServices {
  catalogs: Catalogs;
  pool: Pool;
  health: Health;
  locations: Locations;
  secrets: Secrets;
}

export interface DoctorFinding {
  /** A server's name, or a part of the gateway. */
  subject: string;
  level: 'ok' | 'warning' | 'error';
  message: string;
  advice?: string;
}

const MAX_CONCURRENT_PROBES = 6;
const PROBE_TIMEOUT_MS = 30_000;

const RELIST =
  'If an editor does not show them, start a new chat or reconnect it: some editors read the list only once.';

/** The command as it is written, so that it holds variables and not their values. */
function writtenCommand({ written: { entry } }: ConfiguredServer): string {
  return commandLine([entry?.command ?? '', ...(entry?.args ?? [])]);
}

function whyUnusable({ written, unusable }: ConfiguredServer): Omit<DoctorFinding, 'subject'> {
  const where = `${written.place.file}:${written.place.line}`;
  if (unusable?.kind === 'disabled') return { level: 'ok', message: `Disabled at ${where}.` };
  if (unusable?.kind === 'untrusted') return { level: 'error', message: `It offers no tools. ${unusable.reason}` };
  return {
    level: 'error',
    message: `The entry is skipped. ${unusable?.reason}`,
    advice: `Edit ${where}. The change applies when you save.`,
  };
}

async function tryServer(
  services: DoctorServices,
  callerContext: CallerContext,
  configured: ConfiguredServer,
  binding: ServerBinding,
): Promise<Omit<DoctorFinding, 'subject'>> {
  const { name, target } = binding.server;
  const missing = binding.server.userSecrets?.missing ?? [];
  if (missing.length > 0) {
    const message = `It was not tried. Each user sets their own ${missing.join(' and ')}, and you have not.`;
    return { level: 'warning', message, advice: `To use it yourself, run \`gateway secret set ${missing[0]} --own\`.` };
  }
  const history = services.pool.history(binding);
  const before = history.lastError;
  history.resetFailures();
  const finished = await waitAtMost(
    PROBE_TIMEOUT_MS,
    services.catalogs.probe(binding).then(() => true),
  );
  const byHand = `Run it once in a terminal to see what it says: ${writtenCommand(configured)}`;
  if (!finished) {
    const advice =
      target.kind === 'local' ? `A first download can take longer. ${byHand}` : 'Check the address and any proxy.';
    return { level: 'error', message: 'It has not answered after 30 s, so it has no tools yet.', advice };
  }
  const { error } = (history.lastError !== before && history.lastError) || {};
  if (error?.code === 'AUTH_REQUIRED')
    return { level: 'error', message: `It offers no tools until it is authorized. ${error.message}` };
  if (error) return { level: 'error', message: error.message, advice: target.kind === 'local' ? byHand : undefined };

  const catalog = services.catalogs.get(binding);
  const tools = catalog?.tools.length ?? 0;
  const offered = callerContext.view(name).routing.usable('tools').length;
  const summary = `Works, with ${tools} ${tools === 1 ? 'tool' : 'tools'}.`;
  if (tools > 0 && offered === 0) {
    return {
      level: 'warning',
      message: `${summary} All are switched off or rejected by policy, so none is listed.`,
      advice: `\`gateway policy check ${name} TOOL\` says why.`,
    };
  }
  const hidden = offered < tools ? ` Switched off, withheld or rejected by policy: ${tools - offered}.` : '';
  return catalog?.warnings.length
    ? { level: 'warning', message: [summary + hidden, ...catalog.warnings].join('\n') }
    : { level: 'ok', message: summary + hidden };
}

function ownFindings({ locations }: DoctorServices, { snapshot }: CallerContext): DoctorFinding[] {
  const { config, problems, policy } = snapshot;
  const configuredServers = [...config.configuredServers.values()];
  // The problems of a skipped entry are reported with that entry, not here.
  const reported = new Set(
    configuredServers
      .flatMap(({ written, unusable }) => (unusable ? [...written.errors, written.place] : []))
      .map(({ file, line, column }) => `${file}:${line}:${column}`),
  );
  const findings = problems
    .filter(({ file, line, column }) => !reported.has(`${file}:${line}:${column}`))
    .map((problem): DoctorFinding => ({
      subject: 'config',
      level: problem.isWarning ? 'warning' : 'error',
      message: formatProblem(problem),
    }));
  if (configuredServers.length === 0 && config.faults.length === 0) {
    const advice = existsSync(locations.servers)
      ? 'Add one with `gateway add`.'
      : 'Run `gateway init`, then `gateway add`.';
    findings.push({
      subject: 'config',
      level: 'warning',
      message: `No server is configured in ${locations.servers}.`,
      advice,
    });
  }
  if (
    configuredServers.length > 0 &&
    policy.layers.every(({ content, fault }) => !fault && !content?.rules.call.length)
  ) {
    findings.push({
      subject: 'policy',
      level: 'warning',
      message: 'No rule approves any tool, so every call needs approval.',
      advice: `Add rules to ${locations.policy}.`,
    });
  }
  return findings;
}

function storeFindings({ error, audit, refusesCalls }: StoreStatus): DoctorFinding[] {
  const findings: DoctorFinding[] = error ? [{ subject: 'store', level: 'error', message: error }] : [];
  if (audit) findings.push({ subject: 'audit', level: refusesCalls ? 'error' : 'warning', message: audit });
  return findings;
}

function vaultFindings({ key, location, error }: VaultStatus): DoctorFinding[] {
  if (error) return [{ subject: 'vault', level: 'error', message: error }];
  const advice =
    key === 'file'
      ? 'Anyone who can read that file and the store can read your tokens. Keep it out of backups of the store.'
      : undefined;
  return location ? [{ subject: 'vault', level: 'ok', message: `Its key is in ${location}.`, advice }] : [];
}

/** Tries each server, and reports what keeps an editor from using it. */
export async function diagnose(services: DoctorServices, callerContext: CallerContext): Promise<DoctorFinding[]> {
  const { config, bindings } = callerContext.snapshot;
  const semaphore = new Semaphore(MAX_CONCURRENT_PROBES, 5000);
  const servers = await Promise.all(
    [...config.configuredServers].map(async ([subject, configured]): Promise<DoctorFinding> => {
      const binding = bindings.get(subject);
      return {
        subject,
        ...(binding
          ? await semaphore.run(() => tryServer(services, callerContext, configured, binding))
          : whyUnusable(configured)),
      };
    }),
  );
  const health = await services.health.check(true);
  const { routing } = callerContext.view();
  const overrides = [...bindings.keys()].flatMap((subject) =>
    overrideWarnings(routing, subject).map((message): DoctorFinding => ({ subject, level: 'warning', message })),
  );
  const listed = (await findTools(routing, undefined)).length;
  const editors: DoctorFinding[] =
    listed > 0
      ? [{ subject: 'editors', level: 'ok', message: `Editors are offered ${listed} tools.`, advice: RELIST }]
      : [];
  return services.secrets.redactAll([
    ...ownFindings(services, callerContext),
    ...storeFindings(health.store),
    ...vaultFindings(health.vault),
    ...servers,
    ...overrides,
    ...editors,
  ]);
}
