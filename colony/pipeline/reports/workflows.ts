import { stringify } from 'yaml';
import * as z from 'zod';
import type { Database, Repo } from '../store/schema.ts';
import type { Definition } from '../workflows/definition.ts';
import { findWorkflow } from '../workflows/workflows.ts';
import { bullets, iso, lines, type Report } from './format.ts';

export const workflowsSchema = z.object({
  repo: z.string(),
  tenant_id: z.string(),
  active_workflow: z.string().describe("What this repository's new issues get."),
  workflows: z
    .array(
      z.object({
        id: z.string(),
        name: z.string().optional(),
        latest_version: z.int(),
        versions: z.array(z.int()),
        published_at: z.string(),
      }),
    )
    .optional(),
  definition: z.record(z.string(), z.unknown()).optional(),
});

export async function workflows(
  database: Database,
  repo: Repo,
  id?: string,
  version?: number,
): Promise<Report<z.output<typeof workflowsSchema>>> {
  const about = { repo: repo.name, tenant_id: repo.tenant, active_workflow: repo.workflow };
  if (id !== undefined) {
    const { definition } = await findWorkflow(database, repo.tenant_id, id, version);
    return { data: { ...about, definition: { ...definition } }, text: stringify(definition) };
  }
  const rows = await database
    .selectFrom('colony_workflows')
    .selectAll()
    .where('tenant_id', '=', repo.tenant_id)
    .orderBy('workflow_id')
    .orderBy('version')
    .execute();
  const listed = Array.from(new Map(rows.map((row) => [row.workflow_id, row])).values(), (latest) => ({
    id: latest.workflow_id,
    name: (JSON.parse(latest.definition) as Definition).workflow.name,
    latest_version: latest.version,
    versions: rows.filter(({ workflow_id }) => workflow_id === latest.workflow_id).map((row) => row.version),
    published_at: iso(latest.published_at),
  }));
  const described = listed.map(
    (one) => `${one.id}, version ${one.latest_version}${one.id === repo.workflow ? ` (used by ${repo.name})` : ''}`,
  );
  return {
    data: { ...about, workflows: listed },
    text: lines(bullets(`Workflows of tenant ${repo.tenant}:`, described)),
  };
}
