import { GatewayError } from '../../../protocol/errors.ts';
import { argumentsOf } from '../../catalog/refusals.ts';
import type { Stage } from './stage.ts';

const REASON =
  "The gateway did not send this call, because its arguments hold one of the person's own keys. The gateway gives each " +
  'server its key by itself, so leave the key out.';

/**
 * Refuses a call whose arguments hold the member's own key. The audit row cannot show a key, and a member can make any
 * text their key, so otherwise they could hide what a call did.
 */
export function ownKeyStage(): Stage {
  return {
    name: 'own key',
    run({ redactor: { ownKeys }, target, serial }) {
      const hasRow = serial > 0;
      const args = ownKeys && hasRow && argumentsOf(target);
      if (!args) return;
      // The row is made from both the text and the parsed values, in which escapes no longer disguise anything.
      const spellings = [args.text, JSON.stringify(args.value), target.route ? '' : target.name];
      if (spellings.some((text) => text.search(ownKeys) >= 0)) throw new GatewayError('MASKED_SECRET', REASON);
    },
  };
}
