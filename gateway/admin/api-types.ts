/** The shapes that the admin API sends. This is the only file of the gateway that the console may import. */

export type { CommunityColony as Colony, ListedMember, ListedPost, Post } from '../../colony/community/shapes.ts';
export type { Problem } from '../../config/problems.ts';
export type { CatalogRow, PolicyPreview as Outlook } from './console-support/catalog.ts';
export type { DraftResult } from './console-support/draft.ts';
export type { Operations } from './operations/index.ts';
export type { Explanation } from './policy-tools/check.ts';
export type { ServerStatus, ServerState as State } from './status.ts';
export type { LiveConnection } from './survey.ts';
export type { AdminAction } from '../audit/administration.ts';
export type { Approval, RememberedAnswer } from '../approvals/inbox.ts';
export type { AuditOutcome, AuditRow, InFlightRow as UnderWayRow } from '../audit/rows.ts';
export type { AuditPage } from '../audit/table.ts';
export type { UsageFigures as Figures, UsageReport } from '../audit/usage.ts';
export type { Authorization } from '../sign-ins/authorizations.ts';
