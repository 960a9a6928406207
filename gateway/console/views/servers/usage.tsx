import type { VNode } from 'preact';
import type { Figures, UsageReport } from '../../../admin/api-types.ts';
import { count, latency } from '../../format.ts';
import { Select } from '../../parts/controls.tsx';
import { Empty, Panel } from '../../parts/layout.tsx';
import { Loaded } from '../../parts/notice.tsx';
import { type Polled, useOperation } from '../../state/polling.ts';
import { href, setQuery, useRoute } from '../../state/route.ts';
import { Plot } from './plot.tsx';
import { linear, logarithmic } from './scales.ts';

const PERIODS = [
  { value: undefined, label: 'Last hour' },
  { value: 'day', label: 'Last 24 hours' },
];

export function useUsage(server?: string): Polled<UsageReport> {
  const period = useRoute().query.period === 'day' ? 'day' : 'hour';
  return useOperation(
    'usage',
    { period, server },
    { intervalMs: (usage) => (usage?.isComplete === false ? 50 : 3000) },
  );
}

function passed({ calls, errors, refused, unfinished }: Figures): number {
  return calls - errors - refused - unfinished;
}

function CallsPlot({ usage }: { usage: UsageReport }): VNode {
  const stacks = usage.points.map((point) => [
    0,
    passed(point),
    passed(point) + point.unfinished,
    point.calls - point.errors,
    point.calls,
  ]);
  const bars = (layer: number, y: (value: number) => number): string =>
    stacks
      .map(
        (stack, at) => `M${at + 0.14} ${y(stack[layer] ?? 0)}V${y(stack[layer + 1] ?? 0)}h.72V${y(stack[layer] ?? 0)}z`,
      )
      .join('');
  return (
    <Plot
      title="Calls"
      usage={usage}
      scale={linear(usage.points.map(({ calls }) => calls))}
      format={count}
      legend={(figures) => [
        { name: 'Passed', series: 'main', value: count(passed(figures)) },
        { name: 'Cancelled', series: 'unfinished', value: count(figures.unfinished) },
        { name: 'Refused', series: 'refused', value: count(figures.refused) },
        { name: 'Errors', series: 'errors', value: count(figures.errors) },
      ]}
    >
      {(y) =>
        ['main', 'unfinished', 'refused', 'errors'].map((series, layer) => (
          <path key={series} class={`bars ${series}`} d={bars(layer, y)} />
        ))
      }
    </Plot>
  );
}

function LatencyPlot({ usage }: { usage: UsageReport }): VNode {
  // A line breaks where there were no calls, and a point by itself is drawn as a dot.
  const line = (key: 'p50' | 'p95', y: (value: number) => number): string =>
    usage.points
      .map(({ [key]: value }, at) => {
        if (value === null) return '';
        return usage.points[at - 1]?.[key] == null ? `M${at + 0.4} ${y(value)}h.2` : `L${at + 0.5} ${y(value)}`;
      })
      .join('');
  return (
    <Plot
      title="Latency"
      usage={usage}
      scale={logarithmic(usage.points.flatMap(({ p50, p95 }) => [p50, p95]).filter((value) => value !== null))}
      format={latency}
      legend={({ p50, p95 }) => [
        { name: 'Median', series: 'main', value: latency(p50) },
        { name: '95th', series: 'tail', value: latency(p95) },
      ]}
    >
      {(y) => (
        <>
          <path class="line tail" d={line('p95', y)} />
          <path class="line main" d={line('p50', y)} />
        </>
      )}
    </Plot>
  );
}

export function UsagePanel({ usage }: { usage: Polled<UsageReport> }): VNode {
  const { period } = useRoute().query;
  const actions = (
    <>
      {usage.data?.isComplete === false && <span class="muted">Still reading the log…</span>}
      <Select label="Period" value={period} choices={PERIODS} onChange={(value) => setQuery({ period: value })} />
    </>
  );
  return (
    <Panel title="Traffic" actions={actions}>
      <Loaded from={usage}>
        {(report) =>
          report.total.calls === 0 ? (
            <Empty title="No calls in this period">
              Use a tool from an editor, or <a href={href(['tools'])}>try one here</a>.
            </Empty>
          ) : (
            <div class="plots">
              <CallsPlot usage={report} />
              <LatencyPlot usage={report} />
            </div>
          )
        }
      </Loaded>
    </Panel>
  );
}
