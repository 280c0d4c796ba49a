import { formatCount, formatNumber } from '../../src/core/format/numbers.ts';
import { headingOf, workloadInWords } from '../../src/core/format/words.ts';
import {
  DISTRIBUTIONS,
  type DistributionName,
  infoOf,
  STATISTICS,
  shownOf,
  valueAt,
} from '../../src/core/schema/metrics.ts';
import type { Cell } from '../../src/core/schema/run.ts';
import type { Depth } from '../../src/report/site/depth.ts';
import type { RunPage } from '../../src/report/site/pages.ts';
import { capacityOf, sloResultOf } from '../../src/report/tables/capacity.ts';
import { noteOf, TONES } from '../../src/report/tables/cells.ts';
import { detailSections } from '../../src/report/tables/details.ts';
import { commandLineOf } from '../../src/report/tables/plan.ts';
import { figure, numbers, words } from '../../src/report/tables/section.ts';
import { hrefTo } from '../address.ts';
import { useData } from '../data.ts';
import { Histograms } from '../parts/histograms.tsx';
import { SearchCharts } from '../parts/search-charts.tsx';
import { Term } from '../parts/terms.tsx';
import { Badge, Card, Notes, Sections, Table, Verbatim, Waiting } from '../parts/text.tsx';
import { OverTime, Sessions } from './cell-time.tsx';
import { LogLinks, LogText } from './log.tsx';
import { captionOf, describeDate, originOf, type ViewProps } from './view.ts';

const TILES = [
  'output_tokens_per_s',
  'user_tokens_per_s.p50',
  'ttft_ms.p50',
  'ttft_ms.p99',
  'tpot_ms.p50',
  'recovery_s',
];

export function CellView({ overview, choices }: ViewProps) {
  const page = useData<RunPage>(`run/${choices.run}`);
  const index = Number(choices.cell);
  const cell = page?.run.cells[index];
  const depth = useData<Depth>(cell?.trials.length ? `cell/${choices.run}/${index}` : undefined);
  if (!page || !cell) return <Waiting on={page === undefined ? page : null} />;

  const { id, provenance } = page.run;
  const { server, workload, verdict, requests, trials } = cell;
  const recipe = provenance.servers?.[server];
  const caption = captionOf(page.run, cell);
  const capacity = capacityOf(cell);
  const slo = sloResultOf(cell, page.run.gates);
  return (
    <>
      <Card>
        <h1>{caption[0]}</h1>
        <p class="muted">
          <Badge tone={TONES[verdict]}>
            <Term of={verdict}>{verdict}</Term>
          </Badge>{' '}
          {cell.simulated && <Badge tone="quiet">simulated</Badge>}{' '}
          {originOf(cell).map((fact) => `${fact} · `)}
          <a href={hrefTo('summary', { run: id })}>run of {describeDate(provenance.started_at)}</a>
        </p>
        {slo && (
          <p>
            <Badge tone={slo.isMet ? 'good' : 'warn'}>{slo.isMet ? 'met SLO' : 'missed SLO'}</Badge>{' '}
            The <Term of="SLO">SLO</Term> is {slo.slo}, and {formatNumber(slo.percent)}% met it.
          </p>
        )}
        <dl class="tiles">
          {requests.sent > 0 && (
            <div>
              <dt>Requests that succeeded</dt>
              <dd>
                {formatCount(requests.ok)} <small>of {formatCount(requests.sent)}</small>
              </dd>
            </div>
          )}
          {shownOf(TILES, (metric) => valueAt(cell, metric) !== undefined).map((metric) => {
            const value = valueAt(cell, metric);
            return value === undefined ? null : (
              <div key={metric}>
                <dt>
                  <Term of={metric}>{headingOf(metric)}</Term>
                </dt>
                <dd>
                  {formatNumber(value)} <small>{infoOf(metric).unit}</small>
                </dd>
              </div>
            );
          })}
        </dl>
        <Notes notes={cell.findings.map((finding) => noteOf(finding, finding.code))} />
        <div class="links">
          <LogLinks run={overview.runs.find((run) => run.id === id)} server={server} />
        </div>
      </Card>
      {capacity && (
        <Card title={capacity}>
          <SearchCharts cell={cell} about={caption} />
        </Card>
      )}
      {depth && <OverTime cell={cell} depth={depth} about={caption} />}
      {depth && <Sessions sessions={depth.sessions} chosen={choices.session} about={caption} />}
      <Sections sections={detailSections(workloadInWords(workload), [cell], false)} />
      {verdict !== 'failed' && verdict !== 'skipped' && (
        <Card title="Distributions">
          {depth && (
            <Histograms histograms={depth.histograms} metrics={cell.metrics} about={caption} />
          )}
          <Percentiles cell={cell} />
          {depth?.damage && <p class="muted">{depth.damage}</p>}
          {depth === null && trials.length > 0 && (
            <p class="muted">
              This page lacks the cell's records. "tokendyno dashboard" reads them from the store.
            </p>
          )}
        </Card>
      )}
      {recipe && (
        <Card title="Command" about={recipe.version}>
          <Verbatim
            text={recipe.processes.map(commandLineOf).join('\n') || `Already up at ${recipe.url}`}
          />
        </Card>
      )}
      {depth?.logs.map((log) => (
        <Card key={log.name} title="The end of the log" about={log.name}>
          <LogText log={log} run={id} />
        </Card>
      ))}
      {cell.settings && (
        <Card>
          <details>
            <summary>Settings</summary>
            <Verbatim text={JSON.stringify(cell.settings, null, 2)} />
          </details>
        </Card>
      )}
    </>
  );
}

function Percentiles({ cell }: { cell: Cell }) {
  const rows = Object.entries(DISTRIBUTIONS).flatMap(([name, { unit }]) => {
    const figures = cell.metrics[name as DistributionName];
    const shown = STATISTICS.map((statistic) => figure(figures?.[statistic]));
    return figures
      ? {
          values: [
            `${headingOf(name)}, ${unit}`,
            figures.n ? formatCount(figures.n) : '-',
            ...shown,
          ],
        }
      : [];
  });
  return (
    <Table
      columns={[words('Metric'), ...['n', ...STATISTICS].map((label) => numbers(label))]}
      rows={rows}
    />
  );
}
