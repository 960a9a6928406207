import type { Attempt } from '../admin/try-server.ts';

/** What `gateway add` says after it has tried the new server. */
export function describeAttempt(server: string, { state, error, tools }: Attempt): string {
  switch (state) {
    case 'works':
      return `It works, with ${tools.length} ${tools.length === 1 ? 'tool' : 'tools'}.`;
    case 'needs-auth':
      return `Sign in with \`gateway authorize ${server}\`.`;
    case 'starting':
      return 'It has not answered yet. `gateway doctor` tries it again.';
    case 'unusable':
      return `It cannot be used from this shell yet. ${error}`;
    case 'failed':
      return `It does not start. ${error}\nThe entry is kept. Add it again with --force, or take it out with \`gateway remove\`.`;
  }
}
