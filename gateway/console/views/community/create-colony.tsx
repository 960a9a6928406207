import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { community } from '../../api/community.ts';
import { ApiError } from '../../api/request.ts';
import { Button, Form } from '../../parts/controls.tsx';
import { Field, Option } from '../../parts/field.tsx';
import { Page } from '../../parts/layout.tsx';
import { Failure } from '../../parts/notice.tsx';
import { useAction } from '../../state/action.ts';
import { useDraft } from '../../state/draft.ts';
import { href } from '../../state/route.ts';
import { VISIBILITIES } from './visibilities.ts';

interface FieldProps {
  label: string;
  hint: string;
  draft: ReturnType<typeof useDraft>;
  problem: string | undefined;
  /** With `rows`, the field is a text area and may be left empty. */
  rows?: number;
}

function DraftField({ draft: [value, set], rows, ...field }: FieldProps): VNode {
  const bound = { value, onInput: (event: Event) => set((event.currentTarget as HTMLInputElement).value) };
  return (
    <Field {...field}>
      {(control) =>
        rows ? (
          <textarea rows={rows} {...control} {...bound} />
        ) : (
          <input required autoComplete="off" autoCapitalize="off" {...control} {...bound} />
        )
      }
    </Field>
  );
}

/** Only the gateway validates. The form just shows each of its messages beside the field that it is about. */
function problemsOf(error: Error | undefined): Map<string, string> {
  const detail = error instanceof ApiError ? error.body.detail : undefined;
  if (detail?.code === 'CONFLICT') return new Map([['name', detail.message]]);
  return new Map(detail?.fields?.map(({ field, message }) => [field, message]));
}

export function CreateColony(): VNode {
  const drafts = {
    name: useDraft('colony name', ''),
    display_name: useDraft('colony display name', ''),
    description: useDraft('colony description', ''),
    community_type: useDraft('colony type', 'public'),
  };
  const create = useAction(async () => {
    const { name } = await community.create(
      Object.fromEntries(Object.entries(drafts).map(([key, [text]]) => [key, text])),
    );
    for (const [, set] of Object.values(drafts)) set(undefined);
    location.assign(href(['community', 'colonies', name]));
  });
  const problems = problemsOf(create.error);
  const bind = (key: keyof typeof drafts) => ({ draft: drafts[key], problem: problems.get(key) });
  const [visibility, setVisibility] = drafts.community_type;
  const panel = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => panel.current?.querySelector<HTMLElement>('[aria-invalid=true]')?.focus(), [create.error]);
  return (
    <Page title="New colony" parent={['Community', href(['community'])]} about="You become its moderator.">
      <div ref={panel} class="panel padded readable">
        <Form class="stack" onSubmit={() => create.start()}>
          <DraftField
            label="Name"
            hint="3 to 50 lowercase letters, digits and hyphens. It never changes."
            {...bind('name')}
          />
          <DraftField label="Display name" hint="The name that people see." {...bind('display_name')} />
          <DraftField label="Description" hint="What it is for, if you like." rows={3} {...bind('description')} />
          <fieldset class="field">
            <legend>Visibility</legend>
            {Object.entries(VISIBILITIES).map(([value, { label, meaning }]) => (
              <Option
                key={value}
                type="radio"
                name="visibility"
                label={label}
                hint={meaning}
                checked={value === visibility}
                onChange={() => setVisibility(value)}
              />
            ))}
          </fieldset>
          {problems.size === 0 && <Failure error={create.error} />}
          <div>
            <Button kind="primary" isBusy={create.isBusy}>
              Create colony
            </Button>
          </div>
        </Form>
      </div>
    </Page>
  );
}
