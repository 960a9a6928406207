import type { Webhook } from '../../config/notify-schema.ts';
import { digest } from '../../system/digest.ts';
import { errorCode, errorText, UserError } from '../../system/error-text.ts';
import type { Log } from '../../system/log.ts';
import { everySeconds } from '../../system/ticker.ts';
import { waitAtMost } from '../../system/waiting.ts';
import { bodyOf, type Notification, webhookHeaders } from './messages.ts';
import type { Delivery, Outbox } from './outbox.ts';

export interface SenderServices {
  outbox: Outbox;
  webhooks: () => Webhook[];
  /** Expands the variables in a setting, and registers the result as a secret. */
  resolve: (written: string) => string;
  fetch: typeof globalThis.fetch;
  log: Log;
}

const REQUEST_TIMEOUT_MS = 10_000;
const CLAIM_TIMEOUT_MS = 30_000;
const CLOSE_TIMEOUT_MS = 2000;
/** After the last of these, which ends about four hours after the first attempt, the notification is given up. */
const RETRY_DELAYS_MS = [1, 4, 15, 60, 300, 900, 1800, 3600, 7200].map((seconds) => seconds * 1000);
const MAX_RETRY_AFTER_MS = 3_600_000;

export function webhookKey({ url, format }: Webhook): string {
  return digest([url, format ?? null]);
}

/** Posts what is in the outbox. Each webhook has its own queue, so one that hangs delays no other. */
export class Sender {
  /** Attempts that this process has made, for the metrics. */
  readonly attempts = { delivered: 0, failed: 0, abandoned: 0 };
  readonly #sending = new Map<string, Promise<void>>();
  #stopPolling: (() => void) | undefined;
  #isClosed = false;

  constructor(private readonly services: SenderServices) {}

  /** From now on, retries and what other processes have left are sent too. */
  start(): void {
    this.#stopPolling = everySeconds(2, () => this.sendDue());
  }

  sendDue(): void {
    for (const webhook of this.services.webhooks()) {
      const key = webhookKey(webhook);
      if (this.#sending.has(key)) continue;
      // If the store fails, the next poll tries again.
      const sending = this.#drain(webhook, key).catch(() => {});
      this.#sending.set(
        key,
        sending.finally(() => this.#sending.delete(key)),
      );
    }
  }

  async close(): Promise<void> {
    this.#stopPolling?.();
    await waitAtMost(CLOSE_TIMEOUT_MS, Promise.all(this.#sending.values()));
    this.#isClosed = true;
  }

  async #drain(webhook: Webhook, key: string): Promise<void> {
    const { outbox, log } = this.services;
    while (!this.#isClosed) {
      const delivery = await outbox.claim(key, CLAIM_TIMEOUT_MS);
      if (!delivery) return;
      const failure = await this.#post(webhook, delivery);
      const delay = failure && RETRY_DELAYS_MS[delivery.attempts - 1];
      this.attempts[!failure ? 'delivered' : delay ? 'failed' : 'abandoned']++;
      if (failure) {
        const position = this.services.webhooks().findIndex((other) => webhookKey(other) === key) + 1;
        const next = delay ? 'It will be tried again.' : 'It is given up.';
        log[delay ? 'warn' : 'error'](
          `A notification did not reach webhook ${position} of "notify": ${failure.reason}. ${next}`,
        );
      }
      await outbox.reschedule(delivery.id, delay ? Date.now() + Math.max(delay, failure.retryAfter ?? 0) : null);
    }
  }

  /** Resolves with why it failed, if it did. The reason never quotes the address, which may be a secret. */
  async #post(webhook: Webhook, { id, event }: Delivery): Promise<{ reason: string; retryAfter?: number } | undefined> {
    const { resolve, fetch } = this.services;
    try {
      const url = URL.parse(resolve(webhook.url));
      if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
        throw new UserError('its "url" must be an http or https address with no password in it');
      const format = webhook.format ?? (url.hostname === 'hooks.slack.com' ? 'slack' : 'json');
      const body = bodyOf(JSON.parse(event) as Notification, format);
      const headers = webhookHeaders(id, body, webhook.secret && resolve(webhook.secret));
      const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
      const response = await fetch(url.href, { method: 'POST', headers, body, redirect: 'manual', signal });
      void response.body?.cancel().catch(() => {});
      if (response.ok) return undefined;
      const retryAfter = Math.min(
        Math.ceil(Number(response.headers.get('retry-after'))) * 1000 || 0,
        MAX_RETRY_AFTER_MS,
      );
      return { reason: `it answered ${response.status}`, retryAfter };
    } catch (error) {
      if (error instanceof UserError) return { reason: errorText(error).replace(/\.$/, '') };
      return { reason: `it cannot be reached (${errorCode((error as Error).cause) ?? (error as Error).name})` };
    }
  }
}
