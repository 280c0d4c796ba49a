import { type FunctionComponent, render } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import type { Subject } from '../src/report/site/digest.ts';
import type { Overview } from '../src/report/site/pages.ts';
import { hrefTo, useChoices } from './address.ts';
import { useData, useOutage } from './data.ts';
import { Select } from './parts/controls.tsx';
import { Waiting } from './parts/text.tsx';
import { Bisects } from './views/bisects.tsx';
import { CellView } from './views/cell.tsx';
import { Checks } from './views/checks.tsx';
import { Compare } from './views/compare.tsx';
import { Curves } from './views/curves.tsx';
import { Distances } from './views/distances.tsx';
import { Explanations } from './views/explanations.tsx';
import { HistoryView } from './views/history.tsx';
import { LogView } from './views/log.tsx';
import { Runs } from './views/runs.tsx';
import { Summary } from './views/summary.tsx';
import { VerificationView } from './views/verification.tsx';
import type { ViewProps } from './views/view.ts';

interface View {
  id: string;
  View: FunctionComponent<ViewProps>;
  /** The tab's label. A view without one is reached only by links. */
  tab?: string;
  isUseful?(overview: Overview): boolean;
}

const hasMany = ({ runs }: Overview): boolean => runs.length > 1;

function has(subject: Subject): View['isUseful'] {
  return ({ runs }) => runs.some((run) => run.has.includes(subject));
}

const VIEWS: [View, ...View[]] = [
  { id: 'summary', tab: 'Summary', View: Summary },
  { id: 'why', tab: 'Why', View: Explanations, isUseful: has('explanations') },
  { id: 'curves', tab: 'Curves', View: Curves },
  {
    id: 'compare',
    tab: 'Compare',
    View: Compare,
    isUseful: (overview) =>
      hasMany(overview) ||
      overview.points.some(({ server }, _, [first]) => server !== first?.server),
  },
  { id: 'history', tab: 'History', View: HistoryView, isUseful: hasMany },
  { id: 'checks', tab: 'Checks', View: Checks, isUseful: has('checks') },
  { id: 'distances', tab: 'Distances', View: Distances, isUseful: has('distances') },
  { id: 'answers', tab: 'Answers', View: VerificationView, isUseful: has('verification') },
  { id: 'bisects', tab: 'Bisects', View: Bisects, isUseful: ({ bisects }) => bisects.length > 0 },
  { id: 'runs', tab: 'Runs', View: Runs, isUseful: hasMany },
  { id: 'cell', View: CellView },
  { id: 'log', View: LogView },
];

function App() {
  const choices = useChoices();
  const overview = useData<Overview>('overview');
  const current = VIEWS.find(({ id }) => id === choices.view) ?? VIEWS[0];
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = choices.theme ?? '';
    document.title = `${overview?.answer.headline ?? 'Results'} · tokendyno`;
  });
  const retry = useOutage();
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    scrollTo(0, 0);
    // The link that was followed may be gone, and the keyboard would then start again from the header.
    if (overview && document.activeElement === document.body)
      main.current?.focus({ preventScroll: true });
  }, [current, choices.cell, choices.run]);

  const tabs = VIEWS.filter(
    ({ tab, isUseful }) => tab && overview && (isUseful?.(overview) ?? true),
  );
  return (
    <>
      <header>
        <strong class="brand">tokendyno</strong>
        <nav aria-label="Views">
          {tabs.map(({ id, tab }) => (
            <a key={id} href={hrefTo(id)} aria-current={id === current.id ? 'page' : undefined}>
              {tab}
            </a>
          ))}
        </nav>
        <Select
          label="Theme"
          name="theme"
          value={choices.theme}
          options={[
            ['', 'Auto'],
            ['light', 'Light'],
            ['dark', 'Dark'],
          ]}
        />
      </header>
      <main ref={main} tabIndex={-1}>
        {retry && (
          <section class="card answer bad" role="alert">
            <p>
              The dashboard does not answer. If it has stopped, start it again with{' '}
              <code>tokendyno dashboard</code>. Your results are not affected.
            </p>
            <button type="button" onClick={retry}>
              Try again
            </button>
          </section>
        )}
        {overview ? (
          <current.View overview={overview} choices={choices} />
        ) : (
          <Waiting on={overview} />
        )}
      </main>
    </>
  );
}

render(<App />, document.body.appendChild(document.createElement('div')));
