import { uniqBy } from 'es-toolkit';
import { useMemo } from 'preact/hooks';
import { plural } from '../../src/core/format/numbers.ts';
import type { Subject } from '../../src/report/site/digest.ts';
import type { RunSummary as Listing, Overview, RunPage } from '../../src/report/site/pages.ts';
import type { Row } from '../../src/report/tables/section.ts';
import { viewOf } from '../../src/report/tables/view.ts';
import { hrefTo } from '../address.ts';
import { useData } from '../data.ts';
import { AnswerBox, Badge, Card, Notes, Sections, Waiting } from '../parts/text.tsx';
import { describeBisect, toneOfBisect } from './bisects.tsx';
import { Drawn, WorkloadSelect } from './curves.tsx';
import { drawingOf } from './drawing.ts';
import { LogLinks } from './log.tsx';
import { RunTable } from './runs.tsx';
import { OnlySearch, SeveralSearches } from './searches.tsx';
import { describeDate, type ViewProps } from './view.ts';

const RUNS_SHOWN = 8;
const BISECTS_SHOWN = 2;
/** Each sentence needs its whole run to be loaded. */
const SENTENCES_SHOWN = 8;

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
      <AnswerBox answer={answer} about={about} links={newest && <Evidence run={newest} />}>
        {searched && <OnlySearch run={searched} />}
      </AnswerBox>
      <Others overview={props.overview} newest={newest} />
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
      <Headline {...props} suite={newest?.suite} />
      {runs.length > 0 && (
        <Card title="Recent runs">
          <RunTable runs={runs.slice(0, RUNS_SHOWN)} />
        </Card>
      )}
    </>
  );
}

const EVIDENCE: Record<Subject, [view: string, text: string]> = {
  explanations: ['why', 'Why it failed'],
  checks: ['checks', 'The checks'],
  distances: ['distances', 'Distances from the reference'],
  verification: ['answers', 'Answers under load'],
};

function Evidence({ run }: { run: Listing }) {
  return (
    <div class="links">
      <LogLinks run={run} />
      {Object.entries(EVIDENCE).map(
        ([subject, [view, text]]) =>
          run.has.includes(subject as Subject) && (
            <a key={view} href={hrefTo(view, { run: run.id })}>
              {text} →
            </a>
          ),
      )}
    </div>
  );
}

function Sentence({ run }: { run: string }) {
  return <p>{useData<RunPage>(`run/${run}`)?.answer.headline}</p>;
}

/** The verdict above is of one run. Each other suite has its own here, and so has each bisection. */
function Others({ overview: { runs, bisects }, newest }: { overview: Overview; newest?: Listing }) {
  const latest = uniqBy(runs, ({ suite }) => suite).filter(
    ({ suite }) => suite && suite !== newest?.suite,
  );
  if (latest.length + bisects.length === 0) return null;
  return (
    <Card title={latest.length > 0 ? 'Also in this store' : 'Bisections'}>
      <ul class="notes suites">
        {latest.map(({ id, name, date, tone, headline }, at) => (
          <li key={id}>
            <a href={hrefTo('summary', { run: id })}>
              <strong>{name}</strong>, {describeDate(date)}
            </a>{' '}
            <Badge tone={tone}>{headline}</Badge>
            {at < SENTENCES_SHOWN && <Sentence run={id} />}
          </li>
        ))}
        {bisects.slice(0, BISECTS_SHOWN).map((bisect) => (
          <li key={bisect.id}>
            <a href={hrefTo('bisects', { bisect: bisect.id })}>
              <strong>Bisection</strong> of {describeBisect(bisect)}
            </a>{' '}
            <Badge tone={toneOfBisect(bisect)}>{bisect.outcome}</Badge>
            <p>{bisect.sentence}</p>
          </li>
        ))}
      </ul>
    </Card>
  );
}

interface HeadlineProps extends ViewProps {
  from?: string;
  suite?: string;
}

function Headline({ overview, choices: { workload }, from, suite }: HeadlineProps) {
  const drawing = drawingOf(overview, { from, suite, workload });
  if (drawing.workloads.length < 2 && drawing.curves.length === 0) return null;
  // A search is one point on a curve, and its own chart has all its loads.
  if (drawing.source.every(({ load }) => load.search)) return null;
  return (
    <Card>
      <div class="controls aside">
        <WorkloadSelect drawing={drawing} />
        <a href={hrefTo('curves', { from, suite, workload: drawing.workload })}>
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
      <AnswerBox answer={page.answer} about={about} links={<Evidence run={summary} />}>
        <OnlySearch run={page.run} />
      </AnswerBox>
      <SeveralSearches run={page.run} />
      <Headline {...props} from={id} />
      <Sections sections={sections} hrefOf={hrefOf} />
    </>
  );
}
