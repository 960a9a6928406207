import * as z from 'zod';
import type { Audit } from '../../audit/audit.ts';
import {
  changeSandbox,
  sandboxChangeInput,
  sandboxChangeSchema,
  type SandboxChangeServices,
} from '../sandboxes/change.ts';
import { sandboxReport, sandboxReportSchema } from '../sandboxes/report.ts';
import { type CallerServices, operationsUsing, recordAction, withObservedContext } from './operation.ts';

export type SandboxOperationServices = CallerServices & SandboxChangeServices & { audit: Audit };

const operation = operationsUsing<SandboxOperationServices>();

export const SANDBOX_OPERATIONS = {
  sandbox: operation({
    method: 'GET',
    path: '/api/sandbox',
    summary: 'Say what a local server may reach, and what its sandbox has blocked.',
    input: z.object({ server: z.string() }),
    output: sandboxReportSchema,
    run: (context, { server }) =>
      withObservedContext(context, (callerContext) => sandboxReport(context.services, callerContext, server)),
  }),
  changeSandbox: operation({
    method: 'POST',
    path: '/api/sandbox',
    summary: "Switch a local server's sandbox on or off, or add grants to it.",
    input: sandboxChangeInput,
    output: sandboxChangeSchema,
    run: (context, request) =>
      withObservedContext(context, async (callerContext) => {
        const change = await changeSandbox(context.services, callerContext, request);
        const { server, ...details } = request;
        if (change.outcome === 'changed') await recordAction(context, 'sandbox.change', { server, details });
        return change;
      }),
  }),
};
