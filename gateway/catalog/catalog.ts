import type { Connection } from '../../connectors/connection.ts';
import { unavailable } from '../../connectors/connector.ts';
import type { Verdict } from '../../connectors/handshake.ts';
import { limitExceeded, RpcCode } from '../../protocol/errors.ts';
import { Json } from '../../protocol/json.ts';
import { errorCodeOf } from '../../protocol/replies.ts';
import { errorText } from '../../system/error-text.ts';

/** The four lists, each by the member of its result that holds it. */
export const LISTS = {
  tools: { method: 'tools/list', capability: 'tools', key: 'name' },
  prompts: { method: 'prompts/list', capability: 'prompts', key: 'name' },
  resources: { method: 'resources/list', capability: 'resources', key: 'uri' },
  resourceTemplates: { method: 'resources/templates/list', capability: 'resources', key: 'uriTemplate' },
} as const;

export type ListName = keyof typeof LISTS;
export const LIST_NAMES = Object.keys(LISTS) as ListName[];

export type Lists = Record<ListName, Json[]>;

/** All that a server offers, as it last said. */
export interface Catalog extends Lists {
  verdict: Verdict;
  usesRoots: boolean;
  capabilities: Json;
  info: Json | undefined;
  instructions: string | undefined;
  /** What had to be repaired or left out. */
  warnings: string[];
  /** Of what the server said, before any repair. */
  digest: string;
}

export function parseCatalog(text: string): Catalog {
  const json = new Json(text);
  const lists = Object.fromEntries(LIST_NAMES.map((list) => [list, json.get(list)?.items ?? []])) as Lists;
  return {
    ...lists,
    verdict: json.get('verdict')?.value as Verdict,
    usesRoots: json.get('usesRoots')?.value === true,
    capabilities: json.object('capabilities') ?? Json.EMPTY,
    info: json.object('info'),
    instructions: json.string('instructions'),
    warnings: json.get('warnings')?.value as string[],
    digest: json.string('digest') ?? '',
  };
}

export interface Reading {
  listPages: number;
  messageSize: number;
  timeout: number;
}

async function readList(
  connection: Connection,
  list: ListName,
  { listPages, messageSize, timeout }: Reading,
): Promise<Json[]> {
  const { method } = LISTS[list];
  const { name } = connection.peer;
  const items: Json[] = [];
  const cursors = new Set<string>();
  let size = 0;
  for (let params = Json.EMPTY; ;) {
    const reply = await connection.request(method, params, timeout);
    if (errorCodeOf(reply) === RpcCode.methodNotFound) return items;
    if (reply.error) throw unavailable(name, `answered ${method} with an error: ${reply.error.string('message')}`);
    for (const item of reply.result.get(list)?.items ?? []) items.push(item);
    size += reply.result.text.length;
    // A cursor should be a string, but one that is a number leads to the next page all the same.
    const cursor = reply.result.get('nextCursor');
    if (!cursor?.value || cursors.has(cursor.text)) return items;
    if (cursors.add(cursor.text).size >= listPages)
      throw limitExceeded('listPages', `Server "${name}" has over ${listPages} pages of ${method}.`);
    if (size > messageSize)
      throw limitExceeded('messageSize', `Server "${name}" has over ${messageSize} bytes of ${method}.`);
    params = Json.of({ cursor });
  }
}

/** Reads every page of every list. Only the tools must be readable: another list that fails keeps what it had. */
export async function readLists(
  connection: Connection,
  previous: Lists | undefined,
  reading: Reading,
): Promise<Lists & { warnings: string[] }> {
  const { capabilities } = connection.greeting;
  const warnings: string[] = [];
  const declaresAny = LIST_NAMES.some((list) => capabilities.get(LISTS[list].capability));
  const read = async (list: ListName): Promise<[ListName, Json[]]> => {
    // Some hand-written servers declare nothing and have tools all the same.
    if (!capabilities.get(LISTS[list].capability) && (declaresAny || list !== 'tools')) return [list, []];
    try {
      return [list, await readList(connection, list, reading)];
    } catch (error) {
      if (list === 'tools' || !connection.peer.isOpen) throw error;
      warnings.push(errorText(error));
      return [list, previous?.[list] ?? []];
    }
  };
  const lists = Object.fromEntries(await Promise.all(LIST_NAMES.map(read))) as Lists;
  return { ...lists, warnings: warnings.toSorted() };
}
