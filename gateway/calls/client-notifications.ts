import type { Pool, ServerBinding } from '../../connectors/pool.ts';
import type { Client } from '../../protocol/call.ts';
import type { NotificationMessage } from '../../protocol/messages.ts';
import type { EndpointView } from '../catalog/endpoint-view.ts';
import { subjectOf } from '../catalog/route.ts';
import { mayUse } from '../catalog/visibility.ts';

/**
 * The protocol's own methods. The gateway handles its notifications itself, and a lax server might run one of its requests
 * that came with no id, past policy.
 */
const STANDARD =
  /^(?:notifications\/)?(?:initialized?|ping|cancelled|progress|message|(?:tools|prompts|resources|skills|completion|tasks|logging|roots|sampling|elicitation|server|subscriptions|gateway)\/.*)$/is;

/** Passes a client's extension notifications to servers. Policy treats each as a tool of that name, and nobody is asked. */
export class ClientNotifications {
  constructor(private readonly pool: Pool) {}

  /**
   * Returns nothing if the notification is not for servers. Never rejects: a notification has no answer in which to report
   * a failure.
   */
  forward(view: EndpointView, client: Client, message: NotificationMessage): Promise<unknown> | undefined {
    if (STANDARD.test(message.method)) return undefined;
    return Promise.allSettled(view.bindings.map((binding) => this.#forwardTo(binding, view, client, message)));
  }

  async #forwardTo(
    binding: ServerBinding,
    view: EndpointView,
    client: Client,
    { method, params }: NotificationMessage,
  ): Promise<void> {
    const { session } = client.channel;
    const inUse = session ? this.pool.usedBy(binding, session) : [];
    // On the combined endpoint a notification names no server, so it goes to those that the session is using.
    if (inUse.length === 0 && view.only === undefined) return;
    if (view.caller.isMember && !mayUse(view, binding.server.name)) return;
    const evaluator = view.snapshot.policy.evaluatorFor(subjectOf('call', binding, method));
    const { action, basis } = await evaluator.decide(params.with({ _meta: undefined }).value);
    // Any other name may be an extension's request, which needs a rule that approves it.
    const needsNoRule = method.startsWith('notifications/') && action === 'ask' && basis === 'default';
    if (action !== 'approve' && !needsNoRule) return;
    const recipients = inUse.length > 0 ? inUse : [this.pool.upstream(binding, client)];
    await Promise.all(recipients.map((upstream) => upstream.notify(method, params)));
  }
}
