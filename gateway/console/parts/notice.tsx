import type { ComponentChildren, VNode } from 'preact';
import { ApiError } from '../api/request.ts';
import { formatTime } from '../format.ts';
import type { Polled } from '../state/polling.ts';
import { href } from '../state/route.ts';
import type { Tone } from './badge.tsx';

export function Notice({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return (
    <div class={`notice ${tone}`} role={tone === 'bad' ? 'alert' : 'status'}>
      {children}
    </div>
  );
}

const ISO_TIME = /\b\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z/g;

function withLocalTimes(text: string): string {
  return text.replace(ISO_TIME, (time) => (Number.isNaN(Date.parse(time)) ? time : formatTime(time)));
}

/** The gateway's messages put commands between backticks, and give times in UTC. */
export function Message({ text }: { text: string }): VNode {
  const parts = text.split(/`([^`\n]+)`/);
  return (
    <span class="message">{parts.map((part, at) => (at % 2 === 1 ? <code>{part}</code> : withLocalTimes(part)))}</span>
  );
}

export function NeedsApproval({ id }: { id: string }): VNode {
  return (
    <Notice tone="warning">
      Policy wants this approved first. <a href={href(['approvals', id])}>Open the approval</a>, and try again once it
      is given.
    </Notice>
  );
}

export function Failure({ error }: { error: Error | undefined }): VNode | null {
  if (!error) return null;
  const approval =
    error instanceof ApiError && error.body.detail?.code === 'APPROVAL_REQUIRED' && error.body.detail.approvalId;
  if (approval) return <NeedsApproval id={approval} />;
  return (
    <Notice tone="bad">
      <Message text={error.message} />
    </Notice>
  );
}

/**
 * Shows polled data, its error or a loading message. An unreachable gateway is reported once above the page, not here.
 */
export function Loaded<Data>({
  from,
  children,
}: {
  from: Polled<Data>;
  children: (data: Data) => ComponentChildren;
}): VNode {
  const { data, error } = from;
  const isUnreachable = error instanceof ApiError && error.status === 0;
  return (
    <>
      {(data === undefined || !isUnreachable) && <Failure error={error} />}
      {data === undefined ? !error && <p class="loading">Loading…</p> : children(data)}
    </>
  );
}
