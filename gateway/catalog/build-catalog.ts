import type { Connection } from '../../connectors/connection.ts';
import type { DetectedProtocol } from '../../connectors/handshake.ts';
import { Json } from '../../protocol/json.ts';
import { digest } from '../../system/digest.ts';
import type { Secrets } from '../../system/secrets.ts';
import { type Catalog, LIST_NAMES, type Lists } from './catalog.ts';
import type { ReadLists } from './read-lists.ts';

const MAX_WARNINGS = 20;

/** What one connection reported. */
export type Report = Omit<Catalog, 'usesRoots' | 'digest'>;

/** A server may put its credentials in a description, so they are masked before anything is stored or listed. */
export function reportOf({ handshake, peer }: Connection, read: ReadLists, secrets: Secrets): Report {
  const masked = (json: Json): Json => {
    const text = secrets.maskJson(json.text);
    return text === json.text ? json : new Json(text);
  };
  const lists = Object.fromEntries(LIST_NAMES.map((list) => [list, read[list].map(masked)])) as Lists;
  const { era, capabilities } = handshake;
  const info = handshake.info && masked(handshake.info);
  const instructions = handshake.instructions && (masked(Json.of(handshake.instructions)).value as string);
  const detected = { era, transport: peer.transport.kind };
  return { ...lists, warnings: read.warnings, detected, capabilities, info, instructions, addsToolsLate: false };
}

/**
 * One catalog serves the clients of both eras. When it is read in the legacy era from a server that speaks both, this
 * keeps what only the modern era can express. Otherwise those tools would seem to change with each client.
 */
export function withModernParts(report: Report, detected: DetectedProtocol, stored: Catalog | undefined): Report {
  const schemas = new Map(stored?.tools.map((tool) => [tool.string('name'), tool.object('outputSchema')]));
  const tools = report.tools.map((tool) => {
    const outputSchema = tool.isObject ? schemas.get(tool.string('name')) : undefined;
    return outputSchema && outputSchema.string('type') !== 'object' ? tool.with({ outputSchema }) : tool;
  });
  const extensions = stored?.capabilities.get('extensions') ?? report.capabilities.get('extensions');
  const skills = report.skills.length > 0 ? report.skills : (stored?.skills ?? []);
  return { ...report, detected, tools, skills, capabilities: report.capabilities.with({ extensions }) };
}

/** Repairs a report's lists. Resolves with undefined if the report is the one that `stored` was built from. */
export async function buildCatalog(
  report: Report,
  stored: Catalog | undefined,
  nesting: number,
): Promise<Catalog | undefined> {
  const reportDigest = digest([Json.of(report).text, nesting]);
  if (reportDigest === stored?.digest) return undefined;
  const { era, transport } = report.detected;
  // Built-in definitions need no repair, which avoids loading the SDK's schemas for them.
  const repair = transport === 'builtin' ? undefined : await import('./repair.ts');
  const mirrorsHeaders = era === 'modern' && transport === 'http';
  const catalog: Catalog = { ...report, warnings: [...report.warnings], usesRoots: false, digest: reportDigest };
  const warn = (message: string): void => {
    if (catalog.warnings.length < MAX_WARNINGS) catalog.warnings.push(message);
  };
  for (const list of LIST_NAMES)
    catalog[list] = repair?.repairList(list, report[list], { nesting, mirrorsHeaders, warn }) ?? report[list];
  return catalog;
}
