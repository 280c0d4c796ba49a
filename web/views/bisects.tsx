import { formatChange } from '../../src/core/format/numbers.ts';
import { headingOf, metricInWords, workloadInWords } from '../../src/core/format/words.ts';
import type { Bisection, CommitSpan } from '../../src/core/schema/bisection.ts';
import { loadId } from '../../src/core/schema/ids.ts';
import { infoOf } from '../../src/core/schema/metrics.ts';
import type { BisectPage, BisectSummary } from '../../src/report/site/bisects.ts';
import { bisectionSections } from '../../src/report/tables/bisection.ts';
import { numbers, type Tone, words } from '../../src/report/tables/section.ts';
import { useData } from '../data.ts';
import { Select } from '../parts/controls.tsx';
import { barOf, IntervalChart } from '../parts/interval-chart.tsx';
import { Card, Notes, Sections, Table, Verdict, Waiting } from '../parts/text.tsx';
import type { ViewProps } from './view.ts';

const short = (commit: string): string => commit.slice(0, 7);

export function describeBisect({ good, bad }: Pick<BisectSummary, 'good' | 'bad'>): string {
  return `${short(good)}..${short(bad)}`;
}

export function toneOfBisect({ outcome }: Pick<BisectSummary, 'outcome'>): Tone {
  return outcome === 'found' ? 'good' : outcome === 'error' ? 'bad' : 'warn';
}

export function Bisects({ overview: { bisects }, choices }: ViewProps) {
  const { id, sentence = '' } =
    bisects.find((one) => one.id === choices.bisect) ?? bisects[0] ?? {};
  const page = useData<BisectPage>(id && `bisect/${id}`);
  if (!page) return <Waiting on={page} />;

  const { bisection } = page;
  const [own, ...ofRun] = bisectionSections(bisection);
  return (
    <>
      <Verdict tone={toneOfBisect(bisection)} headline={sentence}>
        {bisection.notes.map((note) => (
          <p key={note}>{note}</p>
        ))}
        <p class="muted">{own?.title}</p>
        <div class="controls">
          <Select
            label="Bisection"
            name="bisect"
            value={id}
            options={bisects.map((one) => [
              one.id,
              `${describeBisect(one)} · ${one.outcome} · ${one.id}`,
            ])}
          />
        </div>
        <Commits bisection={bisection} />
        <Notes notes={own?.notes ?? []} />
      </Verdict>
      <Tries page={page} />
      <Sections sections={ofRun} />
    </>
  );
}

function Commits({
  bisection: { culprit, candidates = [], steps, unresolved },
}: {
  bisection: Bisection;
}) {
  const rowOf = (what: string, tone: Tone) => (span: CommitSpan) => ({
    values: [
      `${short(span.from)}..${short(span.to)}`,
      String(span.commits),
      span.change === undefined ? '-' : formatChange(span.change),
      span.to === culprit?.commit ? 'the culprit' : what,
    ],
    tone,
  });
  return (
    <>
      <Table
        columns={[words('Between'), numbers('Commits'), numbers('Change'), words('Found')]}
        rows={[...steps.map(rowOf('a step', 'bad')), ...unresolved.map(rowOf('no step', 'warn'))]}
      />
      <Table
        columns={[words('One of these'), words('Subject')]}
        rows={candidates.map(({ commit, subject }) => ({ values: [short(commit), subject] }))}
      />
    </>
  );
}

/** A check has no metric, so only a bisection that followed a gate has this chart. */
function Tries({ page: { bisection, comparisons } }: { page: BisectPage }) {
  const { followed } = bisection;
  if (followed?.kind !== 'gate' || !followed.metric) return null;
  const { metric, workload, load } = followed;
  const bars = comparisons.flatMap((own, at) =>
    own.flatMap((one) => {
      const isFollowed =
        one.workload === workload &&
        loadId(one.load) === loadId(load) &&
        one.server.startsWith(`${followed.server}@`);
      const change = isFollowed && one.metrics[metric];
      return change
        ? barOf(`${at + 1}. ${one.server} against ${one.baseline}`, metric, change)
        : [];
    }),
  );
  if (bars.length === 0) return null;
  return (
    <Card
      title="What each run measured"
      about={`${headingOf(metric, load)}, on ${workloadInWords(workload)}`}
    >
      <IntervalChart
        label={`The change in ${metricInWords(metric)} in each run of the bisection`}
        about={[describeBisect(bisection), bisection.reason]}
        bars={bars}
        axis={`Change; ${infoOf(metric).better} is better`}
        isChange
      />
    </Card>
  );
}
