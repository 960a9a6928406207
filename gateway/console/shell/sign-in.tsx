import type { VNode } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { Button, Form } from '../parts/controls.tsx';
import { Failure, Message, Notice } from '../parts/notice.tsx';
import { useAction } from '../state/action.ts';
import { useRoute } from '../state/route.ts';
import { keepPlace, leaveForProvider, signIn } from '../state/session.ts';
import { Brand } from './brand.tsx';

export function SignIn({ oidc, problem }: { oidc: boolean | undefined; problem: string | undefined }): VNode {
  const attempt = useAction((_signal, token: string) => signIn({ token }));
  const provider = useAction(leaveForProvider);
  useLayoutEffect(() => void (document.title = 'Sign in · Gateway'), []);
  useLayoutEffect(keepPlace, [useRoute()]);
  return (
    <main class="sign-in">
      <Brand />
      <div class="panel padded stack">
        <h1>Sign in</h1>
        {problem && !attempt.isBusy && (
          <Notice tone="bad">
            <Message text={problem} />
          </Notice>
        )}
        <Failure error={provider.error} />
        {oidc && (
          <Button kind="primary" isBusy={provider.isBusy} onClick={() => provider.start()}>
            Continue with single sign-on
          </Button>
        )}
        <p>
          {oidc ? 'Or run' : 'Run'} <code>gateway console</code> in a terminal. It opens a link that signs this browser
          in, and this page then goes on by itself.
        </p>
        <Form class="stack divided" onSubmit={({ token = '' }) => attempt.start(token)}>
          <label class="field">
            Or paste your token
            <input name="token" type="password" autoComplete="off" required />
          </label>
          <Button kind={oidc ? undefined : 'primary'} isBusy={attempt.isBusy}>
            Sign in
          </Button>
        </Form>
      </div>
    </main>
  );
}
