import type { VNode } from 'preact';
import { type OperationOutput, run } from '../../api/operations.ts';
import { Dot } from '../../parts/badge.tsx';
import { Button, Form } from '../../parts/controls.tsx';
import { Failure } from '../../parts/notice.tsx';
import { useAction } from '../../state/action.ts';

/** A key for `${userSecret:NAME}`. The gateway never gives its value back, so the field is always empty. */
export function OwnKey({ name, servers, updatedAt }: OperationOutput<'userSecrets'>['secrets'][number]): VNode {
  const save = useAction((_signal, value: string) => run('setUserSecret', { name, value }));
  const remove = useAction(() => run('removeUserSecret', { name }));
  return (
    <li class="stack">
      <div class="row">
        <span class="fills">
          <strong>{servers.join(', ') || 'No server uses this'}</strong> <code>{name}</code>
        </span>
        <Dot look={updatedAt ? ['Key set', 'good'] : ['No key', 'plain']} />
        {updatedAt && (
          <Button kind="danger" isBusy={remove.isBusy} onClick={() => remove.start()}>
            Remove<span class="unseen"> {name}</span>
          </Button>
        )}
      </div>
      {servers.length > 0 && (
        // A new form after each change empties the field.
        <Form key={updatedAt} class="row" onSubmit={({ value = '' }) => save.start(value)}>
          <input
            class="grows"
            name="value"
            type="password"
            autocomplete="off"
            required
            aria-label={`Your ${name}`}
            placeholder={updatedAt ? 'A new key' : 'Your key'}
          />
          <Button kind="primary" isBusy={save.isBusy}>
            Save<span class="unseen"> {name}</span>
          </Button>
        </Form>
      )}
      <Failure error={save.error ?? remove.error} />
    </li>
  );
}
