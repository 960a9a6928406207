import { waitAtMost } from '../../system/waiting.ts';
import type { Audit } from './audit.ts';

const MAX_ROWS = 500;
const MAX_TOOLS = 100;
const MAX_USERS = 1000;
/** This only improves the order of search results, so a search never waits long for it. */
const TIMEOUT_MS = 100;

interface History {
  /** The id of the last row that was looked at. */
  newest: number | undefined;
  /** The most recently used comes last. */
  tools: Set<string>;
}

/** Drops the oldest key if there are too many. */
function trim(recent: Set<string> | Map<string, unknown>, limit: number): void {
  if (recent.size > limit) recent.delete(recent.keys().next().value as string);
}

/** The tools that each user has called with success. They are read from the audit log, so a call costs nothing more. */
export class RecentTools {
  readonly #histories = new Map<string, History>();

  constructor(private readonly audit: Audit) {}

  async of(user: string): Promise<(server: string, tool: string) => boolean> {
    const history = this.#histories.get(user) ?? { newest: undefined, tools: new Set<string>() };
    this.#histories.set(user, history);
    trim(this.#histories, MAX_USERS);
    await waitAtMost(
      TIMEOUT_MS,
      this.#catchUp(user, history).catch(() => {}),
    );
    return (server, tool) => history.tools.has(`${server} ${tool}`);
  }

  async #catchUp(user: string, history: History): Promise<void> {
    await this.audit.flush();
    const page = await this.audit.search(
      { user, outcome: 'ok', after: history.newest, limit: MAX_ROWS },
      TIMEOUT_MS / 4,
    );
    // Someone who has made very many calls since is read from the end again next time.
    history.newest = history.newest !== undefined && page.hasMore ? undefined : page.newest;
    for (const { kind, server, tool } of page.rows.toReversed()) {
      if (kind !== 'call') continue;
      history.tools.delete(`${server} ${tool}`);
      history.tools.add(`${server} ${tool}`);
      trim(history.tools, MAX_TOOLS);
    }
  }
}
