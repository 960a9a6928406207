import { GatewayError } from '../../../protocol/errors.ts';
import { holdsMask } from '../../../system/masking/json-mask.ts';
import type { Stage } from './stage.ts';

const REASON =
  'The gateway did not send this call, because its arguments hold a "gateway-masked-secret" placeholder. That stands for ' +
  'a secret which was hidden from you, and sending it could overwrite the real value. Change only the text around it, ' +
  'for example with a tool that edits part of a file, or ask the person to make the change.';

/** Refuses a call that would write a mask back in place of the secret that it hides. */
export function maskedArgumentsStage(): Stage {
  return {
    name: 'masked arguments',
    run({ call }) {
      if (holdsMask(call.params.text)) throw new GatewayError('MASKED_SECRET', REASON);
    },
  };
}
