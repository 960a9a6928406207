import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type OperationInput, type OperationOutput, run } from '../../api/operations.ts';
import { Confirm } from '../../parts/confirm.tsx';
import { Button, Form } from '../../parts/controls.tsx';
import { Field, Option } from '../../parts/field.tsx';
import { Empty, Facts, Panel } from '../../parts/layout.tsx';
import { Failure, Notice } from '../../parts/notice.tsx';
import { useAction } from '../../state/action.ts';
import { useOperation } from '../../state/polling.ts';
import { EntryCommand } from '../servers/server-switch.tsx';
import { InputField, valuesIn } from './input-field.tsx';

type Listing = OperationOutput<'registryShow'>;
type Addition = OperationOutput<'registryAdd'>;

interface Plan {
  request: OperationInput<'registryAdd'>;
  addition: Addition;
}

/** A name from the id, without the words that say only that it is an MCP server. */
function suggestedName(id: string): string {
  const wordsOf = (text: string): string[] =>
    text.split(/[^a-z\d]+/i).filter((word) => !/^(?:mcp|server|)$/i.test(word));
  const [namespace = '', name = ''] = id.split('/');
  return wordsOf(name).join('-') || (wordsOf(namespace).at(-1) ?? '');
}

function pairs(all: unknown, separator: string): VNode | false {
  const lines = Object.entries(all ?? {}).map((pair) => pair.join(separator));
  return lines.length > 0 && <span class="mono">{lines.join('\n')}</span>;
}

function sandboxText({ entry, proposedSandbox }: Addition): string | false {
  if (!entry.command) return false;
  if (!entry.sandbox || !proposedSandbox) return 'None of its own';
  const { write } = proposedSandbox;
  return `It can use the network, but none of your files${write ? ` except ${write.join(', ')}` : ''}.`;
}

function ConfirmPlan({
  plan: { request, addition },
  onDone,
}: {
  plan: Plan;
  onDone: (added?: Addition) => void;
}): VNode {
  const { name, server, secrets, file, digest, snippet } = addition;
  const {
    command,
    args = [],
    url,
    env,
    headers,
  } = addition.entry as { command?: string; args?: string[]; url?: string; env?: object; headers?: object };
  const add = useAction(async () => onDone(await run('registryAdd', { ...request, accept: digest })));
  return (
    <Confirm
      title={`Add ${name}?`}
      yes={snippet === null ? 'Add and start it' : 'Get the snippet'}
      action={add}
      onYes={() => add.start()}
      onCancel={() => onDone()}
    >
      <EntryCommand entry={{ command: command ? [command, ...args] : null, url: url ?? null }} />
      <Facts
        of={{
          Publisher: server.publisher,
          Variables: pairs(env, '='),
          Headers: pairs(headers, ': '),
          Sandbox: sandboxText(addition),
          Vault: secrets.join(', '),
          File: <span class="mono">{file}</span>,
        }}
      />
      {snippet !== null && (
        <Notice tone="warning">
          That file is read-only. The gateway stores any secrets, and gives you the entry to add.
        </Notice>
      )}
    </Confirm>
  );
}

export function AddForm({ listing, onAdded }: { listing: Listing; onAdded: (addition: Addition) => void }): VNode {
  const setups = listing.setups.filter(({ entry }) => entry !== null);
  const [via, setVia] = useState(listing.via[0]);
  const setup = setups.find((one) => one.via === via);
  const workspace = useOperation('status', {}, { intervalMs: 5000 }).data?.workspace;
  const [plan, setPlan] = useState<Plan | undefined>(undefined);
  const isConfinable = setup?.entry?.command !== undefined && setup.entry.command !== 'docker';
  const prepare = useAction(async (signal, fields: Record<string, string>) => {
    const request = {
      name: fields.name?.trim() ?? '',
      id: `${listing.id}@${listing.version}`,
      via,
      values: valuesIn(fields, setup?.inputs ?? []),
      sandbox: fields.sandbox ? undefined : false,
      global: !fields.project,
    };
    setPlan({ request, addition: await run('registryAdd', request, { signal }) });
  });
  if (!setup) {
    return (
      <div class="panel">
        <Empty title="The gateway cannot run this server">
          {listing.setups.map(({ via: way, unsupported }) => `Via ${way}: ${unsupported}.`).join(' ') ||
            'It lists no package and no address.'}
        </Empty>
      </div>
    );
  }
  return (
    <Panel title="Add it">
      <Form class="padded stack" onSubmit={prepare.start}>
        <Field label="Name" hint="It becomes part of the name of each of its tools.">
          {(control) => (
            <input
              name="name"
              defaultValue={suggestedName(listing.id)}
              required
              autoComplete="off"
              autoCapitalize="off"
              {...control}
            />
          )}
        </Field>
        {setups.length > 1 && (
          <fieldset class="field">
            <legend>Run it via</legend>
            {setups.map(({ via: way, entry }) => (
              <Option
                key={way}
                type="radio"
                name="via"
                label={way}
                hint={entry?.url ?? `Runs here, with ${entry?.command}.`}
                checked={way === via}
                onChange={() => setVia(way)}
              />
            ))}
          </fieldset>
        )}
        {setup.inputs.map((input) => (
          <InputField key={`${via} ${input.name}`} input={input} />
        ))}
        {isConfinable && (
          <Option
            type="checkbox"
            name="sandbox"
            label="Use a sandbox"
            hint="Where this machine has one. It hides your files, except the paths that you give here."
            defaultChecked
          />
        )}
        {workspace && <Option type="checkbox" name="project" label="Only for this workspace" hint={workspace} />}
        <Failure error={prepare.error} />
        <div>
          <Button kind="primary" isBusy={prepare.isBusy}>
            Continue
          </Button>
        </div>
      </Form>
      {plan && <ConfirmPlan plan={plan} onDone={(added) => (added ? onAdded(added) : setPlan(undefined))} />}
    </Panel>
  );
}
