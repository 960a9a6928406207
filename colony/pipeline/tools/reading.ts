import * as z from 'zod';
import { type Tool, tool } from '../../../protocol/tool-server.ts';
import { estimate, estimateSchema } from '../reports/estimate.ts';
import { itemsSchema, listItems } from '../reports/intelligence.ts';
import { AGENTS, DEFAULT_BUDGET, retrievalSchema, retrieve } from '../reports/retrieve.ts';
import { review, reviewSchema } from '../reports/review.ts';
import { tracks, tracksSchema } from '../reports/tracks.ts';
import { workflows, workflowsSchema } from '../reports/workflows.ts';
import type { RepoRef } from '../repositories.ts';
import { COMPLEXITIES, type Database, INTELLIGENCE_STATUSES, type Repo } from '../store/schema.ts';
import { inRepo, type Open, positive, READS, required } from './common.ts';

const mode = z.enum(['list', 'retrieve']);

/** The tools that report on one repository. */
export function readingTools(open: Open): Tool[] {
  const find = async (reference: RepoRef): Promise<[Database, Repo]> => {
    const colony = await open();
    return [colony.database, await colony.repo(reference)];
  };
  return [
    tool({
      name: 'colony_estimate',
      title: 'Estimate an issue',
      description:
        "Estimate what an issue would cost in USD and agent time before filing it, with a confidence and the likely outcome. The figures are percentiles of this repository's recorded runs, from similar issues where there are enough. With no history it gives default figures, at low confidence.",
      annotations: READS,
      input: z.object({
        ...inRepo,
        description: z.string().min(1).describe('The issue, as it would be filed.'),
        complexity: z.enum(COMPLEXITIES).optional().describe('Compare only with issues of this size.'),
      }),
      output: estimateSchema,
      run: async (request) => estimate(...(await find(request)), request.description, request.complexity),
    }),
    tool({
      name: 'colony_review',
      title: "Read Colony's review",
      description:
        "Get the verdict, confidence and findings of Colony's latest review of a pull request. It reads what is recorded, and starts no review.",
      annotations: READS,
      input: z.object({ ...inRepo, pr_number: positive.describe('The pull request.') }),
      output: reviewSchema,
      run: async (request) => review(...(await find(request)), request.pr_number),
    }),
    tool({
      name: 'colony_tracks',
      title: 'List self-improvement tracks',
      description:
        "List a repository's self-improvement tracks, with how many issues each has completed and whether it is cooling down. Tracks are declared in colony.config.yaml.",
      annotations: READS,
      input: z.object(inRepo),
      output: tracksSchema,
      run: async (request) => tracks(...(await find(request))),
    }),
    tool({
      name: 'colony_intelligence',
      title: 'Read what Colony knows',
      description:
        'List what Colony has learned about a repository: architecture, invariants, failure patterns and design decisions, with evidence. With mode "retrieve", show the ranked snippets and candidate files that an agent of some role would be given, within a token budget.',
      annotations: READS,
      input: z.object({
        ...inRepo,
        mode: mode.default('list'),
        kind: z
          .string()
          .optional()
          .describe('list: such as architecture, invariant, failure_pattern or design_decision.'),
        status: z.enum(INTELLIGENCE_STATUSES).optional().describe('list: a status.'),
        scope_kind: z.string().optional().describe('list: such as repo, package, path, file or symbol.'),
        scope_ref: z.string().optional().describe('list: the package, path or symbol itself.'),
        tag: z.string().optional().describe('list: a tag.'),
        source: z.string().optional().describe('list: the agent or system that recorded it.'),
        min_confidence: z.number().min(0).max(1).optional().describe('list: the lowest confidence.'),
        limit: positive.max(500).optional().describe('list: 100 by default.'),
        agent: z.enum(AGENTS).optional().describe('Needed for retrieve.'),
        issue: positive.optional().describe('retrieve: rank for this issue.'),
        pr: positive.optional().describe("retrieve: rank for this pull request's issue."),
        budget: positive.optional().describe(`retrieve: tokens of markdown, ${DEFAULT_BUDGET} by default.`),
      }),
      output: itemsSchema.extend(retrievalSchema.shape).partial().extend({ mode }),
      async run(request) {
        const where = await find(request);
        const { text, data } = await (request.mode === 'list'
          ? listItems(...where, request)
          : retrieve(...where, { ...request, agent: required(request.agent, 'agent', 'The retrieve mode') }));
        return { text, data: { mode: request.mode, ...data } };
      },
    }),
    tool({
      name: 'colony_workflows',
      title: 'Read workflows',
      description:
        "List the workflows of a repository's tenant, or with workflow_id get one whole definition: its states, transitions and operator actions.",
      annotations: READS,
      input: z.object({
        ...inRepo,
        workflow_id: z.string().optional().describe('Such as colony-default.'),
        version: positive.optional().describe('With workflow_id. The latest by default.'),
      }),
      output: workflowsSchema,
      run: async (request) => workflows(...(await find(request)), request.workflow_id, request.version),
    }),
  ];
}
