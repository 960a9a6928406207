import type { Pool } from '../../connectors/pool.ts';
import type { Upstream } from '../../connectors/upstream.ts';
import type { Watcher } from '../../connectors/watchers.ts';
import type { Call, Notify } from '../../protocol/call.ts';
import { Cancellation } from '../../protocol/cancellation.ts';
import type { Reply } from '../../protocol/replies.ts';
import { qualified } from '../catalog/resource-routes.ts';
import type { Target, Targets } from '../targets.ts';
import type { View } from '../view.ts';
import { needsRoots, rootsOf } from './roots.ts';
import type { Tasks } from './tasks.ts';

export type Unsubscribe = () => void;

/** Subscriptions to single resources and tasks. Each keeps its server from going idle. */
export class Subscriptions {
  constructor(
    private readonly pool: Pool,
    private readonly targets: Targets,
    private readonly tasks: Tasks,
  ) {}

  /**
   * Subscribes to a resource that the caller has been allowed to read, or resolves with the server's refusal. It
   * follows the entry through reloads and the client to the connection for its roots, and falls silent
   * while policy rejects the resource.
   */
  async resource(view: View, call: Call, first: Target, notify: Notify): Promise<Unsubscribe | Reply> {
    const uri = call.params.string('uri') as string;
    const { channel } = call.client;
    const later = { ...call, cancellation: new Cancellation(), ask: channel.ask };
    let current: { upstream: Upstream; watcher: Watcher } | undefined;
    let isOver = false;
    const detach = (): void => {
      current?.upstream.unwatch(current.watcher);
      current = undefined;
    };
    const attach = async (target: Target, asking: Call): Promise<Reply | undefined> => {
      const { placement, name, isQualified } = target;
      const roots = needsRoots(this.pool, placement, asking) ? await rootsOf(asking) : undefined;
      if (isOver) return undefined;
      const upstream = this.pool.upstream(placement, call.client, roots);
      if (upstream === current?.upstream) return undefined;
      const watcher: Watcher = {
        uri: name,
        notify: (method, params) => {
          // An update may name a part of the resource, which policy may reject.
          const updated = params.string('uri') ?? '';
          if (view.listing.readJudge(placement).rejectsOutright({ uri: updated })) return;
          notify(method, isQualified ? params.with({ uri: qualified(placement.server.name, updated) }) : params);
        },
      };
      detach();
      current = { upstream, watcher };
      return upstream.watch(watcher);
    };
    const review = async (): Promise<void> => {
      const pinned = view.only === undefined ? qualified(first.placement.server.name, first.name) : uri;
      const target = await this.targets.resource(view, later, pinned).catch(() => undefined);
      if (!target || (await target.judge.decide(target.args)).action === 'reject') return detach();
      await attach({ ...target, isQualified: first.isQualified }, later);
    };

    const onChange = (): void => void review().catch(() => {});
    const stopReviewing = view.onChange(onChange);
    (channel.rootsListeners ??= new Set()).add(onChange);
    const unsubscribe = (): void => {
      isOver = true;
      stopReviewing();
      channel.rootsListeners?.delete(onChange);
      detach();
    };
    try {
      const refusal = await call.cancellation.race(attach(first, call));
      if (refusal) unsubscribe();
      return refusal ?? unsubscribe;
    } catch (error) {
      unsubscribe();
      throw error;
    }
  }

  async task(view: View, call: Call, id: string, notify: Notify): Promise<Unsubscribe> {
    return this.tasks.watch(await this.tasks.find(view, id), call, notify);
  }
}
