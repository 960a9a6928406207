import type { VNode } from 'preact';
import type { LiveConnection, ServerStatus } from '../../../admin/api-types.ts';
import { run } from '../../api/operations.ts';
import { counted } from '../../format.ts';
import { Badge } from '../../parts/badge.tsx';
import { Button } from '../../parts/controls.tsx';
import { Empty, Facts, Page, Panel } from '../../parts/layout.tsx';
import { Failure, Loaded, Message, Notice } from '../../parts/notice.tsx';
import { Ago, Until } from '../../parts/time.tsx';
import { WorkspaceSelect } from '../../parts/workspace-select.tsx';
import { useAction } from '../../state/action.ts';
import { useOperation } from '../../state/polling.ts';
import { href } from '../../state/route.ts';
import { Version } from '../packages/upgrade.tsx';
import { Authorize } from './authorize.tsx';
import { Connections } from './connections.tsx';
import { Review } from './review.tsx';
import { Sandbox } from './sandbox.tsx';
import { ServerLog } from './server-log.tsx';
import { useServerSwitch } from './server-switch.tsx';
import { AUTH, isBroken, lookOf, SOURCES } from './states.ts';
import { UsagePanel, useUsage } from './usage.tsx';

function LastError({ server }: { server: ServerStatus }): VNode | null {
  const { lastError, lastErrorAt } = server;
  if (!lastError) return null;
  return (
    <Notice tone={isBroken(server) ? lookOf(server)[1] : 'plain'}>
      <strong>Last error{lastErrorAt && <>, {<Ago at={lastErrorAt} />}</>}</strong>
      <Message text={lastError} />
    </Notice>
  );
}

function Details({ server }: { server: ServerStatus }): VNode {
  const { name, source, file, auth, tools, lastUsed, idleAt, era } = server;
  return (
    <Panel title="Details">
      <div class="padded in-columns">
        <Facts
          of={{
            Tools: <a href={href(['tools'], { server: name })}>{counted(tools, 'tool')}</a>,
            'Last used': lastUsed && <Ago at={lastUsed} />,
            'Goes idle': idleAt && <Until at={idleAt} />,
            Protocol: era && (era === 'modern' ? 'Modern' : 'Legacy'),
            Auth: AUTH[auth],
            Source: (
              <>
                {SOURCES[source]}, in <span class="mono">{file}</span>
              </>
            ),
          }}
        />
      </div>
    </Panel>
  );
}

function Server({ server, connections }: { server: ServerStatus; connections: LiveConnection[] }): VNode {
  const { name, state, auth, warnings, changedTools, missingKeys, source, file } = server;
  const isUsable = state !== 'disabled' && state !== 'invalid';
  const isLocal = server.sandbox !== null;
  const projectFile = source === 'project' ? file : null;
  const usage = useUsage(name);
  return (
    <>
      {state !== 'needs-auth' && <LastError server={server} />}
      {/* The first warning is about the changed tools, which have a panel of their own. */}
      {warnings.slice(changedTools.length > 0 ? 1 : 0).map((warning) => (
        <Notice key={warning} tone="warning">
          <Message text={warning} />
        </Notice>
      ))}
      {missingKeys.length > 0 && (
        <Notice tone="warning">
          Each person uses it with a key of their own.{' '}
          <a href={href(['sign-ins'])}>Set your {missingKeys.join(' and ')}</a> to use it yourself.
        </Notice>
      )}
      {(auth === 'oauth' || (state === 'needs-auth' && missingKeys.length === 0)) && <Authorize server={server} />}
      {changedTools.length > 0 && <Review server={name} tools={changedTools} />}
      <Details server={server} />
      {isUsable && (
        <Connections of={connections.filter((one) => one.server === name && one.projectFile === projectFile)} />
      )}
      {isUsable && isLocal && <Version server={name} state={state} />}
      {isUsable && isLocal && <Sandbox server={name} />}
      <UsagePanel usage={usage} />
      <ServerLog server={name} />
    </>
  );
}

export function ServerPage({ name }: { name: string }): VNode {
  const status = useOperation('status', {}, { intervalMs: 1000 });
  const server = status.data?.servers.find((each) => each.name === name);
  const restart = useAction(() => run('restart', { server: name }));
  const switching = useServerSwitch(name, server);
  const actions = (
    <>
      <WorkspaceSelect />
      <a class="button" href={href(['activity'], { server: name })}>
        Activity
      </a>
      {server && server.state !== 'disabled' && server.state !== 'invalid' && (
        <Button isBusy={restart.isBusy} onClick={() => restart.start()}>
          {restart.isBusy ? 'Restarting…' : 'Restart'}
        </Button>
      )}
      {switching.button}
    </>
  );
  const badge = <span role="status">{server && <Badge look={lookOf(server)} />}</span>;
  return (
    <Page title={name} parent={['Servers', href(['servers'])]} badge={badge} actions={actions}>
      <Failure error={restart.error} />
      {switching.outcome}
      <Loaded from={status}>
        {({ connections }) =>
          server ? (
            <Server server={server} connections={connections} />
          ) : (
            <div class="panel">
              <Empty title="There is no such server">
                It may have been renamed or removed, or be in another workspace.{' '}
                <a href={href(['servers'])}>See the others</a>.
              </Empty>
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
