import type { Caller } from '../../config/load.ts';
import type { Decision } from '../../policy/decision.ts';
import type { Call } from '../../protocol/call.ts';
import type { CallRedactor } from '../../system/secrets.ts';
import type { Target } from './targets.ts';

/** How a call can end while its gateway is running. */
export const CALL_OUTCOMES = ['ok', 'error', 'refused', 'cancelled', 'input-required'] as const;
export type CallOutcome = (typeof CALL_OUTCOMES)[number];

/** What is known of a request so far. The pipeline fills it in, and the audit log and telemetry read it. */
export interface CallRecord {
  readonly caller: Caller;
  readonly call: Call;
  readonly started: number;
  readonly redactor: CallRedactor;
  target: Target | undefined;
  decision: Decision | undefined;
  approver: string | undefined;
  rejectedBy?: string;
  /** The audit log's number for the call. Zero if the call is to get no row. */
  serial: number;
}
