import type { Caller } from '../../config/load.ts';
import type { Webhook } from '../../config/notify-schema.ts';
import type { ServerBinding } from '../../connectors/pool.ts';
import type { Decision } from '../../policy/decision.ts';
import type { GatewayError } from '../../protocol/errors.ts';
import { digest } from '../../system/digest.ts';
import { errorText } from '../../system/error-text.ts';
import type { Secrets } from '../../system/secrets.ts';
import { waitAtMost } from '../../system/waiting.ts';
import { fingerprintOf } from '../catalog/pins/fingerprint.ts';
import type { ToolChange } from '../catalog/pins/pins.ts';
import type { Target } from '../catalog/targets.ts';
import type { Notification } from './messages.ts';
import { Sender, type SenderServices, webhookKey } from './sender.ts';

export interface NotifierServices extends SenderServices {
  secrets: Secrets;
  consoleUrl: () => Promise<string | undefined>;
}

type Details<Event = Notification> = Event extends unknown ? Omit<Event, 'time' | 'url'> : never;

const HOUR_MS = 3_600_000;
/** How long the same news is not sent again. */
const QUIET_MS: Record<Notification['type'], number> = {
  'approval.waiting': 30 * 24 * HOUR_MS,
  'tool.changed': 30 * 24 * HOUR_MS,
  'server.failing': HOUR_MS,
};

/** A server keeps failing if it has this many errors in this time. */
const FAILURES = 3;
const FAILURE_WINDOW_MS = 600_000;
const MAX_TOOLS = 100;
const CLOSE_TIMEOUT_MS = 2000;

/** Decides what is worth a notification, and queues it. No method waits or throws, so none can delay a call. */
export class Notifier {
  readonly sender: Sender;
  readonly #queueing = new Set<Promise<void>>();
  /** The topic of each binding's unreviewed changes, by the binding's key. */
  readonly #changes = new Map<string, string>();
  /** The times of each server's recent errors. */
  readonly #failures = new Map<string, number[]>();

  constructor(private readonly services: NotifierServices) {
    this.sender = new Sender(services);
  }

  approvalWaiting(
    id: string,
    { caller, target, decision }: { caller: Caller; target: Target; decision: Decision },
  ): void {
    const { kind, route, name, binding } = target;
    // The caller chooses a resource's URI, and it may hold a secret.
    const tool = route ? this.#clean(name) : null;
    const about = {
      id,
      user: caller.user,
      server: binding.server.name,
      kind,
      tool,
      approver: decision.approver ?? 'operator',
    };
    this.#queue(`approval ${id}`, `approvals/${id}`, { type: 'approval.waiting', ...about });
  }

  /** Call this whenever a catalog is read or reviewed, with the tools that then differ from their pins. */
  toolsCompared({ key, server }: ServerBinding, changes: ToolChange[]): void {
    if (this.#webhooksFor('tool.changed').length === 0) return;
    const versions = changes.map(({ before, after }) => [before && fingerprintOf(before), fingerprintOf(after)]);
    const topic = changes.length > 0 ? `tools ${digest([server.name, server.identity, versions])}` : undefined;
    const earlier = this.#changes.get(key);
    if (topic === earlier) return;
    if (topic === undefined) {
      this.#changes.delete(key);
      return this.#track(this.services.outbox.endQuiet(earlier as string));
    }
    this.#changes.set(key, topic);
    const tools = changes.slice(0, MAX_TOOLS).map(({ tool }) => this.#clean(tool));
    const event = { type: 'tool.changed', server: server.name, tools, withheld: server.pin === 'block' } as const;
    this.#queue(topic, `servers/${server.name}`, event);
  }

  serverFailed(server: string, { code }: GatewayError): void {
    // A missing sign-in is one user's business, and a failing store is not the server's fault.
    if (code !== 'SERVER_UNAVAILABLE' && code !== 'TIMEOUT') return;
    const now = Date.now();
    const times = [...(this.#failures.get(server) ?? []).filter((time) => now - time < FAILURE_WINDOW_MS), now];
    this.#failures.set(server, times.length < FAILURES ? times : []);
    if (times.length >= FAILURES)
      this.#queue(`failing ${server}`, `servers/${server}`, {
        type: 'server.failing',
        server,
        code,
        failures: times.length,
      });
  }

  /** Gives what is queued a short time to be sent. The rest stays in the store. */
  async close(): Promise<void> {
    await waitAtMost(CLOSE_TIMEOUT_MS, Promise.all(this.#queueing));
    await this.sender.close();
  }

  #clean(name: string): string {
    return this.services.secrets.redact(name).slice(0, 200);
  }

  #webhooksFor(type: Notification['type']): Webhook[] {
    return this.services.webhooks().filter(({ events }) => events?.includes(type) ?? true);
  }

  #queue(topic: string, page: string, details: Details): void {
    const { outbox, consoleUrl } = this.services;
    const webhooks = [...new Set(this.#webhooksFor(details.type).map(webhookKey))];
    if (webhooks.length === 0) return;
    const add = async (): Promise<void> => {
      const time = new Date().toISOString();
      // The call's own reply goes first.
      await new Promise(setImmediate);
      const base = await consoleUrl().catch(() => undefined);
      const event: Notification = { ...details, time, url: base ? `${base}#/${page}` : null };
      await outbox.add(topic, webhooks, JSON.stringify(event), QUIET_MS[details.type]);
      this.sender.sendDue();
    };
    this.#track(add());
  }

  #track(work: Promise<void>): void {
    const done = work
      .catch((error: unknown) => this.services.log.warn(`A notification could not be queued: ${errorText(error)}`))
      .finally(() => this.#queueing.delete(done));
    this.#queueing.add(done);
  }
}
