import type { VNode } from 'preact';
import { type OperationOutput, run } from '../../api/operations.ts';
import { Dot } from '../../parts/badge.tsx';
import { Button } from '../../parts/controls.tsx';
import { Empty, Page } from '../../parts/layout.tsx';
import { Failure, Loaded } from '../../parts/notice.tsx';
import { ExternalLink } from '../../parts/text.tsx';
import { useAction } from '../../state/action.ts';
import { useOperation } from '../../state/polling.ts';
import { LogoutOutcome } from './logout-outcome.tsx';
import { OwnKey } from './own-keys.tsx';

function SignIn({ server, signedIn, url }: OperationOutput<'signIns'>[number]): VNode {
  const logout = useAction(() => run('logout', { server }));
  return (
    <li class="stack">
      <div class="row">
        <strong class="fills">{server}</strong>
        <Dot look={signedIn ? ['Signed in', 'good'] : ['Not signed in', 'plain']} />
        {signedIn ? (
          <Button kind="danger" isBusy={logout.isBusy} onClick={() => logout.start()}>
            Disconnect<span class="unseen"> {server}</span>
          </Button>
        ) : url ? (
          <ExternalLink class="button primary" to={url}>
            Sign in<span class="unseen"> to {server}</span>
          </ExternalLink>
        ) : (
          <code>gateway authorize {server}</code>
        )}
      </div>
      <Failure error={logout.error} />
      {!signedIn && logout.result && <LogoutOutcome outcome={logout.result} />}
    </li>
  );
}

export function SignIns(): VNode {
  const signIns = useOperation('signIns', {});
  const keys = useOperation('userSecrets', {}).data?.secrets ?? [];
  return (
    <Page
      title="Sign-ins"
      about="Servers that act as you, with your own account or key. Nobody else's calls use these."
    >
      <div class="panel">
        <Loaded from={signIns}>
          {(all) =>
            all.length + keys.length > 0 ? (
              <ul class="list">
                {all.map((each) => (
                  <SignIn key={each.server} {...each} />
                ))}
                {keys.map((each) => (
                  <OwnKey key={`key ${each.name}`} {...each} />
                ))}
              </ul>
            ) : (
              <Empty title="No server needs your own sign-in">
                One appears here when an operator sets <code>perUser</code> in its <code>oauth</code> settings, or gives
                it a <code>{'${userSecret:NAME}'}</code>.
              </Empty>
            )
          }
        </Loaded>
      </div>
    </Page>
  );
}
