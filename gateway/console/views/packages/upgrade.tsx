import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type OperationOutput, run } from '../../api/operations.ts';
import { Badge } from '../../parts/badge.tsx';
import { ReadOnly } from '../../parts/config-change.tsx';
import { Confirm } from '../../parts/confirm.tsx';
import { Button, Form } from '../../parts/controls.tsx';
import { Facts, Panel } from '../../parts/layout.tsx';
import { Failure, Loaded, Message, Notice } from '../../parts/notice.tsx';
import { Ago } from '../../parts/time.tsx';
import { useAction } from '../../state/action.ts';
import { useOperation, usePolling } from '../../state/polling.ts';
import { EntryCommand } from '../servers/server-switch.tsx';
import { ToolChanges } from '../servers/tool-changes.tsx';
import { InstallProgress } from './install-progress.tsx';
import { freshnessOf, type PackageRow } from './versions.tsx';

type Upgrade = OperationOutput<'upgrade'>;

/** `to` is undefined for the version that a plain upgrade picks, so that an entry with a tag goes on following it. */
interface Target {
  to: string | undefined;
  version: string;
}

interface TrialProps {
  row: PackageRow;
  target: Target;
  onDone: (upgrade: Upgrade | undefined) => void;
}

/** Listing a version's tools runs its code, so the person sees the command first. */
function ConfirmTrial({ row: { server, package: name, spec }, target, onDone }: TrialProps): VNode {
  const entry = useOperation('serverCommand', { server });
  const trial = useAction(async (signal) => onDone(await run('upgrade', { server, to: target.to }, { signal })));
  const withVersion = (word: string): string =>
    word === spec
      ? `${name}@${target.version}`
      : word === `--package=${spec}`
        ? `--package=${name}@${target.version}`
        : word;
  return (
    <Confirm
      title={`Try ${name} ${target.version}?`}
      yes="Install and compare"
      action={trial}
      onYes={entry.data && (() => trial.start())}
      onCancel={() => onDone(undefined)}
    >
      <p>The gateway installs that version and starts it once, to list its tools. Clients keep the present one.</p>
      <Loaded from={entry}>
        {({ command }) => <EntryCommand entry={{ command: command?.map(withVersion) ?? null, url: null }} />}
      </Loaded>
      {trial.isBusy && <InstallProgress server={server}>Asking it for its tools…</InstallProgress>}
    </Confirm>
  );
}

function Comparison({
  shown,
  to,
  onDone,
}: { shown: Upgrade; to: string | undefined } & Pick<TrialProps, 'onDone'>): VNode {
  const { server, from, to: version, digest, changes, error, held, readOnly } = shown;
  const accept = useAction(async () => onDone(await run('upgrade', { server, to, accept: digest ?? undefined })));
  if (shown.upgraded) return <Notice tone="good">It now runs {version}.</Notice>;
  if (digest === null) return <Notice tone="plain">It already runs {from}.</Notice>;
  return (
    <>
      {error ? (
        <Notice tone="bad">
          <strong>{version} did not list its tools</strong>
          <Message text={error} />
        </Notice>
      ) : (
        <p role="status">
          From {from} to {version}, {changes.length > 0 ? 'these tools change:' : 'no tool changes.'}
        </p>
      )}
      <ToolChanges of={changes} />
      {held && <p class="muted">It is then held at that version, and does not follow its tag.</p>}
      <Failure error={accept.error} />
      {readOnly && <ReadOnly {...readOnly}>In the arguments of {server}, name the package like this:</ReadOnly>}
      <div class="row">
        {!readOnly && (
          <Button kind={error ? 'danger' : 'primary'} isBusy={accept.isBusy} onClick={() => accept.start()}>
            Switch to {version}
          </Button>
        )}
        <Button onClick={() => onDone(undefined)}>Keep {from}</Button>
      </div>
    </>
  );
}

function Package({ row }: { row: PackageRow }): VNode {
  const { spec, current, wanted, upgradable, publishedAt, follows, held, asWritten, error } = row;
  const [target, setTarget] = useState<Target | undefined>(undefined);
  const [shown, setShown] = useState<Upgrade | undefined>(undefined);
  const onDone = (upgrade: Upgrade | undefined): void => {
    setShown(upgrade);
    if (!upgrade) setTarget(undefined);
  };
  const compare = (chosen: Target): void => {
    setShown(undefined);
    setTarget(chosen);
  };
  return (
    <Panel title="Version" actions={<Badge look={freshnessOf(row)} />}>
      <div class="padded stack">
        <Facts
          of={{
            Package: spec && <span class="mono">{spec}</span>,
            Installed: current,
            Newer: upgradable && (
              <>
                {wanted}
                {publishedAt && <>, published {<Ago at={publishedAt} />}</>}
              </>
            ),
            Updates:
              current &&
              (follows
                ? 'It follows its tag, a day behind.'
                : held
                  ? 'It is held at this version.'
                  : 'Only when you upgrade it.'),
            Why: asWritten && `It runs through npx, because ${asWritten}.`,
            Error: error,
          }}
        />
        {shown && <Comparison key={shown.digest} shown={shown} to={target?.to} onDone={onDone} />}
        {current && (!shown?.digest || shown.upgraded) && (
          <Form class="row" onSubmit={({ to = '' }) => compare({ to: to.trim(), version: to.trim() })}>
            {upgradable && wanted && (
              <Button kind="primary" onClick={() => compare({ to: undefined, version: wanted })}>
                Upgrade to {wanted}…
              </Button>
            )}
            <input
              name="to"
              aria-label="Another version"
              placeholder="Another version"
              size={14}
              autoComplete="off"
              required
            />
            <Button>Compare</Button>
          </Form>
        )}
        {target && !shown && <ConfirmTrial row={row} target={target} onDone={onDone} />}
      </div>
    </Panel>
  );
}

/** Only for a server that npx runs. Each load asks its npm registry, so it is not polled. */
export function Version({ server, state }: { server: string; state: string }): VNode | null {
  // A first start installs the package, so the answer may change when the server's state does.
  const packages = usePolling((signal) => run('outdated', { server }, { signal }), [server, state], Infinity);
  const row = packages.data?.[0];
  return row ? <Package row={row} /> : <Failure error={packages.error} />;
}
