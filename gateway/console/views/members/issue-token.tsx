import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type OperationOutput, run } from '../../api/operations.ts';
import { Button, Form } from '../../parts/controls.tsx';
import { Field, Option } from '../../parts/field.tsx';
import { Page } from '../../parts/layout.tsx';
import { Failure, Notice } from '../../parts/notice.tsx';
import { Copyable } from '../../parts/text.tsx';
import { useAction } from '../../state/action.ts';
import { useOverview } from '../../state/overview.ts';
import { useOperation } from '../../state/polling.ts';
import { href } from '../../state/route.ts';

const ROLES = {
  member: { label: 'Member', hint: 'Calls tools under policy, and sees only what is their own.' },
  operator: { label: 'Operator', hint: 'Can also do everything in this console.' },
  readOnly: { label: 'Read-only', hint: 'Reads the metrics and the audit log, and nothing else.' },
};

const LIFETIMES = { '': 'Never', '1d': 'In a day', '30d': 'In 30 days', '90d': 'In 90 days', '365d': 'In a year' };

function Issued({ issued: { user, token, readOnly, isReturning } }: { issued: OperationOutput<'createToken'> }): VNode {
  const status = useOperation('status', {}, { intervalMs: Infinity }).data;
  return (
    <div class="stack">
      <Notice tone="good">
        <strong>This is the token of {user}</strong>
        Copy it now. The gateway does not keep it, and cannot show it again.
      </Notice>
      <Copyable label="Token" text={token} />
      {status && !readOnly && (
        <p>
          {status.mode === 'serve' ? (
            <>
              Their editor connects to <code>{`${location.origin}/mcp`}</code>, with the header{' '}
              <code>Authorization: Bearer</code> and the token.
            </>
          ) : (
            <>
              Members can connect once the gateway runs with <code>gateway serve</code>.
            </>
          )}
        </p>
      )}
      {isReturning && (
        <Notice tone="warning">
          This name was used before, and still has its sign-ins and keys. If this is another person, offboard {user} and
          issue a new token.
        </Notice>
      )}
      <div>
        <a class="button" href={href(['members'])}>
          Done
        </a>
      </div>
    </div>
  );
}

export function IssueToken(): VNode {
  const { teams } = useOverview();
  const [role, setRole] = useState('member');
  const issue = useAction((_signal, fields: Record<string, string>) =>
    run('createToken', {
      user: fields.user?.trim() ?? '',
      teams: teams.filter((team) => fields[`team ${team}`]),
      operator: role === 'operator',
      readOnly: role === 'readOnly',
      expires: fields.expires || undefined,
    }),
  );
  return (
    <Page title="Issue a token" parent={['Members', href(['members'])]}>
      <div class="panel padded readable">
        {issue.result ? (
          <Issued issued={issue.result} />
        ) : (
          <Form class="stack" onSubmit={issue.start}>
            <Field label="User" hint="The name in approvals and in the audit log. A new name adds a member.">
              {(control) => (
                <input name="user" required maxLength={255} autoComplete="off" autoCapitalize="off" {...control} />
              )}
            </Field>
            <fieldset class="field">
              <legend>Role</legend>
              {Object.entries(ROLES).map(([value, texts]) => (
                <Option
                  key={value}
                  type="radio"
                  name="role"
                  checked={value === role}
                  onChange={() => setRole(value)}
                  {...texts}
                />
              ))}
            </fieldset>
            {role !== 'readOnly' && teams.length > 0 && (
              <fieldset class="field">
                <legend>Teams</legend>
                <div class="row">
                  {teams.map((team) => (
                    <Option key={team} type="checkbox" name={`team ${team}`} label={team} />
                  ))}
                </div>
              </fieldset>
            )}
            <Field label="Expires">
              {(control) => (
                <select name="expires" {...control}>
                  {Object.entries(LIFETIMES).map(([value, label]) => (
                    <option key={value} value={value}>
                      {label}
                    </option>
                  ))}
                </select>
              )}
            </Field>
            <Failure error={issue.error} />
            <div>
              <Button kind="primary" isBusy={issue.isBusy}>
                Issue the token
              </Button>
            </div>
          </Form>
        )}
      </div>
    </Page>
  );
}
