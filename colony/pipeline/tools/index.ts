import type { Tool } from '../../../protocol/tool-server.ts';
import type { Open } from './common.ts';
import { readingTools } from './reading.ts';
import { workTool } from './work.ts';
import { type ActorOf, writingTools } from './writing.ts';

export function colonyTools(open: Open, actorOf: ActorOf): Tool[] {
  return [workTool(open), ...writingTools(open, actorOf), ...readingTools(open)];
}
