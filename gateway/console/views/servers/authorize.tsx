import type { VNode } from 'preact';
import type { Authorization, ServerStatus } from '../../../admin/api-types.ts';
import { run } from '../../api/operations.ts';
import { Button, Form } from '../../parts/controls.tsx';
import { Panel } from '../../parts/layout.tsx';
import { Failure } from '../../parts/notice.tsx';
import { ExternalLink } from '../../parts/text.tsx';
import { Until } from '../../parts/time.tsx';
import { useAction } from '../../state/action.ts';
import { LogoutOutcome } from '../own-sign-ins/logout-outcome.tsx';
import { usePendingSignIn } from './pending-sign-in.ts';

function Paste({ id }: { id: string }): VNode {
  const paste = useAction((_signal, address: string) => run('pasteRedirect', { id, address }));
  return (
    <Form class="stack" onSubmit={({ address = '' }) => paste.start(address)}>
      <div class="row to-end">
        <label class="field grows">
          If the gateway is on another machine, you end on a page that does not load. Paste its address here.
          <input name="address" type="url" autoComplete="off" required />
        </label>
        <Button isBusy={paste.isBusy}>Finish</Button>
      </div>
      <Failure error={paste.error} />
    </Form>
  );
}

function Pending({ authorization, onCancel }: { authorization: Authorization; onCancel: () => void }): VNode {
  const { id, url, userCode, expiresAt, isOwn } = authorization;
  return (
    <>
      <div class="row">
        {url && (
          <ExternalLink class="button primary" to={url}>
            Open the sign-in page
          </ExternalLink>
        )}
        <span role="status">
          {userCode && (
            <>
              Enter the code <code>{userCode}</code> there.{' '}
            </>
          )}
          Waiting for you to sign in.
        </span>
        <span class="muted grows">
          The link ends <Until at={expiresAt} />.
        </span>
        <Button onClick={onCancel}>Cancel</Button>
      </div>
      {url && !userCode && !isOwn && <Paste id={id} />}
    </>
  );
}

export function Authorize({ server: { name: server, state } }: { server: ServerStatus }): VNode {
  const { pending, set: setPending, error } = usePendingSignIn(server);
  const signIn = useAction(async (_signal, way: 'browser' | 'device') =>
    setPending(await run('authorize', { server, way })),
  );
  const cancel = useAction(async (_signal, id: string) => {
    await run('cancelSignIn', { id });
    setPending(undefined);
  });
  const logout = useAction(() => run('logout', { server }));
  const isNeeded = state === 'needs-auth';
  return (
    <Panel title="Sign-in">
      <div class="padded stack">
        {pending ? (
          <Pending authorization={pending} onCancel={() => cancel.start(pending.id)} />
        ) : (
          <div class="row">
            <span class="grows">
              {isNeeded
                ? 'Its tools cannot be used until someone signs in.'
                : 'The gateway is signed in to this server.'}
            </span>
            <Button
              kind={isNeeded ? 'primary' : undefined}
              isBusy={signIn.isBusy}
              onClick={() => signIn.start('browser')}
            >
              {isNeeded ? 'Authorize' : 'Authorize again'}
            </Button>
            {isNeeded ? (
              <Button isBusy={signIn.isBusy} onClick={() => signIn.start('device')}>
                Use a device code
              </Button>
            ) : (
              <Button kind="danger" isBusy={logout.isBusy} onClick={() => logout.start()}>
                Disconnect
              </Button>
            )}
          </div>
        )}
        <Failure error={signIn.error ?? cancel.error ?? logout.error ?? error} />
        {!pending && logout.result && isNeeded && <LogoutOutcome outcome={logout.result} />}
      </div>
    </Panel>
  );
}
