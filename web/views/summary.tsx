import { useMemo } from 'preact/hooks';
import { plural } from '../../src/core/format/numbers.ts';
import type { RunPage } from '../../src/report/site/site.ts';
import type { Row } from '../../src/report/tables/section.ts';
import { viewOf } from '../../src/report/tables/view.ts';
import { hrefTo } from '../address.ts';
import { useData } from '../data.ts';
import { AnswerBox, Card, Notes, Sections, Waiting } from '../parts/text.tsx';
import { Drawn, WorkloadSelect } from './curves.tsx';
import { drawingOf } from './drawing.ts';
import { RunTable } from './runs.tsx';
import { OnlySearch, SeveralSearches } from './searches.tsx';
import { describeDate, type ViewProps } from './view.ts';

const RUNS_SHOWN = 8;

export function Summary(props: ViewProps) {
  const { runs } = props.overview;
  const id = props.choices.run ?? (runs.length === 1 ? runs[0]?.id : undefined);
  return id ? <RunSummary {...props} id={id} /> : <StoreSummary {...props} />;
}

function StoreSummary(props: ViewProps) {
  const { runs, points, answer, warnings } = props.overview;
  const newest = runs.find(({ isImported }) => !isImported);
  const hasSearched = points.some(({ run, load }) => run === newest?.id && load.search);
  const searched = useData<RunPage>(hasSearched ? `run/${newest?.id}` : undefined)?.run;
  const totals = `${plural(runs.length, 'run')} with ${plural(points.length, 'cell')} in all`;
  const about = newest ? (
    <>
      The latest run:{' '}
      <a href={hrefTo('summary', { run: newest.id })}>
        {newest.name}, {describeDate(newest.date)}
      </a>{' '}
      · {totals}
    </>
  ) : (
    totals
  );
  return (
    <>
      <AnswerBox answer={answer} about={about}>
        {searched && <OnlySearch run={searched} />}
      </AnswerBox>
      {searched && <SeveralSearches run={searched} />}
      {warnings.length > 0 && (
        <Card title="Left out">
          <Notes
            notes={warnings.map((message) => ({
              tone: 'bad',
              label: 'unreadable',
              heading: '',
              message,
            }))}
          />
        </Card>
      )}
      <Headline {...props} />
      <Card title="Recent runs">
        <RunTable runs={runs.slice(0, RUNS_SHOWN)} />
      </Card>
    </>
  );
}

function Headline({ overview, choices: { workload }, from }: ViewProps & { from?: string }) {
  const drawing = drawingOf(overview, { from, workload });
  // A search is one point on a curve, and its own chart has all its loads.
  if (drawing.source.every(({ load }) => load.search)) return null;
  return (
    <Card>
      <div class="controls aside">
        <WorkloadSelect drawing={drawing} />
        <a href={hrefTo('curves', { from, workload: drawing.workload })}>
          Other axes, and the cheapest →
        </a>
      </div>
      <Drawn drawing={drawing} />
    </Card>
  );
}

function RunSummary({ id, ...props }: ViewProps & { id: string }) {
  const { runs } = props.overview;
  const page = useData<RunPage>(`run/${id}`);
  const sections = useMemo(() => (page ? viewOf(page.run) : []), [page]);
  const summary = runs.find((run) => run.id === id);
  if (!page || !summary) return <Waiting on={page === undefined ? page : null} />;

  const places = new Map(page.run.cells.map((cell, at) => [cell, String(at)]));
  const hrefOf = ({ cell }: Row): string | undefined =>
    cell && hrefTo('cell', { run: id, cell: places.get(cell) });
  const { name, date, commit, previous, isPublished } = summary;
  const facts = [
    name,
    describeDate(date),
    commit && `commit ${commit.slice(0, 10)}`,
    isPublished && 'published',
  ];
  const about = (
    <>
      {facts.filter(Boolean).join(' · ')}
      {previous && (
        <>
          {' '}
          · <a href={hrefTo('compare', { a: previous, b: id })}>beside the run before</a>
        </>
      )}
      {!isPublished && runs.some((run) => run.isPublished) && (
        <>
          {' '}
          ·{' '}
          <a href={hrefTo('curves', { from: 'published', over: id })}>over the published curves</a>
        </>
      )}
    </>
  );
  return (
    <>
      <AnswerBox answer={page.answer} about={about}>
        <OnlySearch run={page.run} />
      </AnswerBox>
      <SeveralSearches run={page.run} />
      <Headline {...props} from={id} />
      <Sections sections={sections} hrefOf={hrefOf} />
    </>
  );
}
