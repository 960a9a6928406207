import type { ProjectDenials } from '../../../config/editors/project-denials.ts';
import type { Locations } from '../../../config/locations.ts';
import type { Client } from '../../../protocol/call.ts';
import { GatewayError } from '../../../protocol/errors.ts';
import { UserError } from '../../../system/error-text.ts';
import type { EndpointView } from '../../catalog/endpoint-view.ts';
import { describeTarget } from '../../catalog/refusals.ts';
import type { DecidedCall, Stage } from './stage.ts';

/** The editors whose servers can be in the combined list and whose projects can deny tools, by their client names. */
const EDITOR_IN_NAME = /^(?:claude-code|codex|gemini)/;

/** How long the files that were read count as current. */
const MAX_AGE_MS = 2000;

function editorOf({ info }: Client): string | undefined {
  return EDITOR_IN_NAME.exec(info?.string('name') ?? '')?.[0];
}

/**
 * Applies a project's deny rules for a server's old name. `install` sees only the projects that exist when it runs, so
 * without this, a rule in a repository that is cloned later would lapse.
 */
export function editorDenialsStage(locations: Locations): Stage {
  const cache = new WeakMap<EndpointView, { editor: string; until: number; denials: ProjectDenials }>();

  function enforce({ target }: DecidedCall, denials: ProjectDenials): void {
    const root = denials(target.binding.server.name, target.name);
    if (root === undefined) return;
    throw new GatewayError(
      'POLICY_REJECTED',
      `The editor's own settings in ${root} deny ${describeTarget(target)}. Do not try another way; ask the person if it is needed.`,
    );
  }

  async function readAndEnforce(current: DecidedCall, editor: string, workspace: string): Promise<void> {
    const { projectDenials } = await import('../../../config/editors/project-denials.ts');
    let denials: ProjectDenials;
    try {
      denials = projectDenials(editor, workspace, locations);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      throw new GatewayError(
        'POLICY_REJECTED',
        `The editor's rules cannot be checked. Ask the person to mend this: ${error.message}`,
      );
    }
    cache.set(current.view, { editor, denials, until: performance.now() + MAX_AGE_MS });
    enforce(current, denials);
  }

  return {
    name: 'editor denials',
    run(current) {
      const { view, call, target, caller } = current;
      const editor = target.kind === 'call' && view.only === undefined ? editorOf(call.client) : undefined;
      if (editor === undefined || caller.workspace === undefined) return undefined;
      const known = cache.get(view);
      if (known?.editor === editor && performance.now() < known.until) return enforce(current, known.denials);
      return readAndEnforce(current, editor, caller.workspace);
    },
  };
}
