import { RESERVED_NAME } from '../../../config/servers-schema.ts';
import type { ServerBinding } from '../../../connectors/pool.ts';
import { citation, type Decision } from '../../../policy/decision.ts';
import type { PolicyAction, Kind } from '../../../policy/file.ts';
import type { Layer } from '../../../policy/layer.ts';
import type { Subject } from '../../../policy/policy.ts';
import { Json } from '../../../protocol/json.ts';
import type { Approvals } from '../../approvals/approvals.ts';
import type { CallerContext } from '../../catalog/caller-contexts.ts';
import type { Catalogs } from '../../catalog/catalogs.ts';
import { overrideFor, withFixedArguments } from '../../catalog/overrides.ts';
import { presetFor } from '../../catalog/own-server.ts';
import { fingerprintOf } from '../../catalog/pins/fingerprint.ts';
import { subjectOf } from '../../catalog/route.ts';
import type { Survey } from '../survey.ts';

export interface ExplainServices {
  approvals: Approvals;
  catalogs: Catalogs;
  survey: Survey;
}

export interface ExplainedDecision {
  action: PolicyAction;
  basis: Decision['basis'];
  file: string | null;
  line: number | null;
  /** The rule's position in its list, from 1. */
  rule: number | null;
  match: unknown;
  reason: string | null;
  approver: string | null;
}

export interface Explanation extends ExplainedDecision {
  /** `file:line`, `default` or `protected`, as the audit log has it. */
  citation: string;
  /** The person has answered "always", so the call would run without a question. */
  remembered: boolean;
  /** The tool is new or has changed, so no call reaches it until it is reviewed, whatever the rules say. */
  withheld: boolean;
  /** Whether the server is configured and lists this name. */
  known: boolean;
  layers: ({ source: Layer['source']; file: string; trusted: boolean; exists: boolean } & (
    | Omit<ExplainedDecision, 'file'>
    | { action: null }
  ))[];
  /** The rate limits that the call would be counted against. */
  limits: { rate: string; per: string[]; match: unknown; file: string; line: number; reason: string | null }[];
}

export interface PolicyQuery {
  kind: Kind;
  server: string;
  name: string;
}

function explained({ action, basis, file, rule, line, reason, approver }: Decision): ExplainedDecision {
  return {
    action,
    basis,
    file: file ?? null,
    line: rule?.place.line ?? line ?? null,
    rule: rule?.number ?? null,
    match: rule ? (rule.written.match ?? {}) : null,
    reason: reason ?? null,
    approver: approver ?? null,
  };
}

/** Also works for a server that is not configured, and for a name that the server does not list. */
export function findSubject(
  { catalogs }: { catalogs: Catalogs },
  { snapshot }: CallerContext,
  { kind, server, name }: PolicyQuery,
): { subject: Subject; binding?: ServerBinding; definition?: Json | undefined } {
  const binding = snapshot.bindings.get(server);
  if (!binding) return { subject: { kind, server, name, isLocal: true, bases: [] } };
  const listed = kind === 'read' ? [] : catalogs.get(binding)?.[kind === 'call' ? 'tools' : 'prompts'];
  const definition = listed?.find((item) => item.string('name') === name);
  const preset = server === RESERVED_NAME && kind === 'call' ? presetFor(name, snapshot.policy.caller) : undefined;
  return { subject: { ...subjectOf(kind, binding, name, definition), preset }, binding, definition };
}

/** Evaluates the policy for a call without making it. Handlers do run. */
export async function explain(
  services: ExplainServices,
  callerContext: CallerContext,
  query: PolicyQuery,
  args: unknown,
): Promise<Explanation> {
  const { policy } = callerContext.snapshot;
  const view = callerContext.view(query.server);
  const readsAnnotations = policy.layers.some(({ content }) =>
    content?.rules.call.some(({ handler, written }) => handler ?? written.match?.annotations),
  );
  await (readsAnnotations ? view.ready() : view.stored());
  const { subject, binding, definition } = findSubject(services, callerContext, query);
  const evaluator = policy.evaluatorFor(subject);
  const overrides = query.kind === 'call' ? binding?.server.overrides : undefined;
  const fixed = overrides ? overrideFor(overrides, query.name, definition).fixed : [];
  const final = fixed.length > 0 ? withFixedArguments(Json.of(args), fixed).value : args;
  const { decision, layers } = await evaluator.explain(query.kind === 'read' ? { uri: query.name } : final);
  const remembered =
    decision.action === 'ask' && decision.basis === 'default' && binding && definition
      ? await services.approvals.isRemembered(
          callerContext.caller,
          binding.server,
          query.name,
          fingerprintOf(definition),
        )
      : false;
  const isWithheld = await services.survey.withheldAmong(view.bindings);
  return {
    ...explained(decision),
    citation: citation(decision),
    remembered,
    withheld: query.kind === 'call' && isWithheld(query.server, query.name),
    known:
      binding !== undefined && (definition !== undefined || query.kind === 'read' || !services.catalogs.get(binding)),
    layers: layers.map(({ layer, decision: layerDecision }) => ({
      source: layer.source,
      trusted: layer.isTrusted,
      exists: layer.content !== undefined || layer.fault !== undefined,
      ...(layerDecision ? explained(layerDecision) : { action: null }),
      file: layer.file,
    })),
    limits: evaluator.appliedLimits.map(({ limit: { written, place } }) => ({
      rate: written.rate,
      per: written.per,
      match: written.match ?? {},
      file: place.file,
      line: place.line,
      reason: written.reason ?? null,
    })),
  };
}
