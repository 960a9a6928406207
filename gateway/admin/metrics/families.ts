import { formatProblem } from '../../../config/problems.ts';
import type { Limits } from '../../../config/servers-schema.ts';
import type { Pool } from '../../../connectors/pool.ts';
import { KINDS } from '../../../policy/file.ts';
import { ERROR_CODES } from '../../../protocol/errors.ts';
import { PRODUCT } from '../../../system/product.ts';
import type { Audit } from '../../audit/audit.ts';
import type { Dispatcher } from '../../calls/dispatcher.ts';
import { CALL_OUTCOMES } from '../../catalog/call-record.ts';
import type { CallerContexts } from '../../catalog/caller-contexts.ts';
import type { Catalogs } from '../../catalog/catalogs.ts';
import type { Notifier } from '../../notifications/notifier.ts';
import { BUCKETS_MS, type CallCounts, DECISIONS, type ServerCounts } from '../../telemetry/call-counts.ts';
import type { Telemetry } from '../../telemetry/telemetry.ts';
import { runtimeStatus, type ServerState } from '../status.ts';

export interface FamilyServices {
  audit: Audit;
  callerContexts: CallerContexts;
  catalogs: Catalogs;
  dispatcher: Dispatcher;
  limits: () => Limits;
  notifier: Notifier;
  pool: Pool;
  telemetry: Telemetry;
}

interface Sample {
  metricName?: string;
  labels?: Record<string, string | number>;
  value: number;
}

/** One metric at one moment, in the shape that prom-client prints. */
export interface MetricFamily {
  name: string;
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  values: Sample[];
}

const DURATION = 'gateway_call_duration_seconds';
const STATES: ServerState[] = ['idle', 'connecting', 'connected', 'needs-auth', 'failed', 'disabled', 'invalid'];

function family(name: string, help: string, values: Sample[] | number): MetricFamily {
  const type = name === DURATION ? 'histogram' : name.endsWith('_total') ? 'counter' : 'gauge';
  return { name, type, help, values: typeof values === 'number' ? [{ value: values }] : values };
}

/** Zeros are included, because Prometheus sees no increase in a series that starts at one. */
function each(key: string, names: readonly string[], counts: ArrayLike<number>, labels: object): Sample[] {
  return names.map((name, at) => ({ labels: { ...labels, [key]: name }, value: counts[at] ?? 0 }));
}

function histogram(server: string, { buckets, milliseconds }: ServerCounts): Sample[] {
  let count = 0;
  const cumulative = [...BUCKETS_MS.map((bound) => bound / 1000), '+Inf'].map((le, at) => ({
    metricName: `${DURATION}_bucket`,
    labels: { server, le },
    value: (count += buckets[at] ?? 0),
  }));
  return [
    ...cumulative,
    { metricName: `${DURATION}_sum`, labels: { server }, value: milliseconds / 1000 },
    { metricName: `${DURATION}_count`, labels: { server }, value: count },
  ];
}

export function callFamilies({ servers }: CallCounts): MetricFamily[] {
  const byServer = (samples: (server: string, counts: ServerCounts) => Sample[]): Sample[] =>
    [...servers].flatMap(([server, counts]) => samples(server, counts));
  const calls = (server: string, counts: ServerCounts): Sample[] =>
    KINDS.flatMap((kind, at) =>
      [...(counts.calls[at] ?? [])].flatMap(([tool, outcomes]) =>
        each('outcome', CALL_OUTCOMES, outcomes, { server, kind, tool }),
      ),
    );
  return [
    family('gateway_calls_total', 'Calls that have ended.', byServer(calls)),
    family(DURATION, 'How long calls took, with any wait for a person.', byServer(histogram)),
    family(
      'gateway_policy_decisions_total',
      'What policy said of calls.',
      byServer((server, { decisions }) => each('decision', DECISIONS, decisions, { server })),
    ),
    family(
      'gateway_call_errors_total',
      "Calls that ended with one of the gateway's own error codes.",
      byServer((server, { errors }) => each('code', ERROR_CODES, errors, { server })),
    ),
  ];
}

/** A server has one instance for each user, unless it is shared or cannot be used at all. */
function serverFamilies(services: FamilyServices): MetricFamily[] {
  const seen = new Set<string>();
  const servers = new Map<string, { states: number[]; connections: number }>();
  for (const { snapshot } of services.callerContexts.all) {
    for (const [name, { unusable }] of snapshot.config.configuredServers) {
      const binding = snapshot.bindings.get(name);
      const key = binding?.key ?? `${name} ${unusable?.kind}`;
      if (seen.has(key)) continue;
      seen.add(key);
      const server = servers.get(name) ?? { states: [], connections: 0 };
      servers.set(name, server);
      const { state, connections = 0 } = binding ? runtimeStatus(services, binding, []) : {};
      const at = STATES.indexOf(state ?? (unusable?.kind === 'invalid' ? 'invalid' : 'disabled'));
      server.states[at] = (server.states[at] ?? 0) + 1;
      server.connections += connections;
    }
  }
  return [
    family(
      'gateway_server_instances',
      'Instances of a server in each state.',
      [...servers].flatMap(([server, { states }]) => each('state', STATES, states, { server })),
    ),
    family(
      'gateway_server_connections',
      'Open connections to a server. To a local one, each is a child process.',
      [...servers].map(([server, { connections }]) => ({ labels: { server }, value: connections })),
    ),
  ];
}

/** `pendingApprovals` is absent if the store did not answer. */
export function gatewayFamilies(
  services: FamilyServices,
  pendingApprovals: number | undefined,
  isStoreWritable: boolean,
): MetricFamily[] {
  const { audit, dispatcher, limits, callerContexts } = services;
  const problems = new Set(callerContexts.all.flatMap(({ snapshot }) => snapshot.problems.map(formatProblem)));
  const { user, system } = process.cpuUsage();
  return [
    family('gateway_build_info', 'The release.', [{ labels: { version: PRODUCT.version }, value: 1 }]),
    ...callFamilies(services.telemetry.calls),
    family('gateway_calls_in_flight', 'Requests under way, with those that wait for an answer.', dispatcher.load),
    family('gateway_calls_in_flight_limit', 'The setting limits.callsInFlight.', limits().callsInFlight),
    ...serverFamilies(services),
    family('gateway_approvals_pending', 'Approvals that wait for a person, on any replica.', pendingApprovals ?? []),
    family('gateway_config_problems', 'Problems in the config and policy files.', problems.size),
    family(
      'gateway_store_up',
      'Whether the store answered, and could be written, during this scrape.',
      pendingApprovals !== undefined && isStoreWritable ? 1 : 0,
    ),
    family('gateway_audit_rows_waiting', 'Audit rows that are not in the store yet.', audit.writer.rowsWaiting),
    family(
      'gateway_audit_up',
      'Zero while calls are refused because they cannot be recorded.',
      audit.writer.isBlocked ? 0 : 1,
    ),
    family(
      'gateway_notification_attempts_total',
      'Attempts to post to a webhook.',
      Object.entries(services.notifier.sender.attempts).map(([outcome, value]) => ({ labels: { outcome }, value })),
    ),
    family(
      'gateway_event_loop_busy_seconds_total',
      'Time in which the one thread that serves calls was at work.',
      performance.eventLoopUtilization().active / 1000,
    ),
    family('process_cpu_seconds_total', 'User and system CPU time, without child processes.', (user + system) / 1e6),
  ];
}
