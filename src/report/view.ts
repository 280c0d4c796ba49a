/** What a report says, whatever it is shown as. */
import { formatCount, formatNumber } from '../base/format.ts';
import {
  DISTRIBUTIONS,
  type DistributionName,
  SCALARS,
  type ScalarName,
  type Statistic,
} from '../schema/metrics.ts';
import type { Cell, Finding, Run, Verdict } from '../schema/run.ts';
import type { Load } from '../schema/settings.ts';

export interface Column {
  label: string;
  /** The statistic and the unit. */
  detail: string;
  isNumeric: boolean;
  /** Where space is short, columns go in this order. Those without one always stay. */
  dropOrder?: number;
}

export interface Section {
  title: string;
  /** What was measured: the model, the engine and the API. */
  about: string[];
  columns: Column[];
  rows: { values: string[]; verdict: Verdict }[];
  /** Each with the cells that it was found in. */
  findings: (Finding & { where: string })[];
}

interface ColumnSource extends Column {
  valueIn(cell: Cell): string | undefined;
}

function scalar(name: ScalarName, dropOrder?: number): ColumnSource {
  const { label, unit } = SCALARS[name];
  const valueIn = ({ metrics }: Cell) => figure(metrics[name]);
  return { label, detail: unit, isNumeric: true, dropOrder, valueIn };
}

function statistic(name: DistributionName, which: Statistic, dropOrder?: number): ColumnSource {
  const { label, unit } = DISTRIBUTIONS[name];
  const valueIn = ({ metrics }: Cell) => figure(metrics[name]?.[which]);
  return { label, detail: `${which} ${unit}`, isNumeric: true, dropOrder, valueIn };
}

function words(label: string, valueIn: ColumnSource['valueIn']): ColumnSource {
  return { label, detail: '', isNumeric: false, valueIn };
}

function figure(value: number | undefined): string | undefined {
  return value === undefined ? undefined : formatNumber(value);
}

export function describeLoad({ concurrency, rate }: Load): string {
  const users = concurrency && `c=${concurrency}`;
  return rate === undefined ? `${users}` : [`${rate}/s`, users].filter(Boolean).join(' ');
}

function describeSuccesses({ requests: { ok, sent } }: Cell): string | undefined {
  if (sent === 0) return undefined;
  return ok === sent ? formatCount(ok) : `${formatCount(ok)}/${formatCount(sent)}`;
}

function columnsFor(cells: Cell[], namesServers: boolean): ColumnSource[] {
  const isOpenLoop = cells.some((cell) => cell.load.rate !== undefined);
  const thinksFirst = cells.some(
    ({ metrics }) => metrics.first_answer_ms?.p50 !== metrics.ttft_ms?.p50,
  );

  const candidates = [
    words('Load', (cell) => describeLoad(cell.load)),
    namesServers && words('Server', (cell) => cell.server),
    { ...words('OK', describeSuccesses), isNumeric: true },
    scalar('requests_per_s', 6),
    scalar('goodput_per_s'),
    scalar('slo_met_percent', 8),
    scalar('output_tokens_per_s'),
    scalar('steady_output_tokens_per_s', 4),
    statistic('user_tokens_per_s', 'p50', 2),
    isOpenLoop && statistic('wait_ms', 'p99', 9),
    statistic('ttft_ms', 'p50'),
    statistic('ttft_ms', 'p99', 10),
    thinksFirst && statistic('first_answer_ms', 'p50', 5),
    statistic('tpot_ms', 'p50'),
    statistic('tpot_ms', 'p99', 7),
    statistic('itl_ms', 'p99', 1),
    statistic('e2e_ms', 'p50', 3),
    isOpenLoop && statistic('e2e_from_due_ms', 'p50', 3),
    statistic('client_delay_ms', 'mean', 11),
    words('Verdict', (cell) => cell.verdict),
  ];
  return candidates
    .filter((column) => column !== false)
    .filter((column) => cells.some((cell) => column.valueIn(cell) !== undefined));
}

function describeServers(cells: Cell[]): string[] {
  const lines = cells.flatMap(({ server, simulated, settings, trials: [trial] }) => {
    if (!trial) return [];
    const { model, dialect } = trial.engine;
    const engine = simulated ? 'SIMULATED engine' : dialect;
    return `${server}: ${model}, ${engine}, ${settings.request.api} API`;
  });
  return [...new Set(lines)];
}

/** Cells with the very same finding share one entry. */
function gatherFindings(cells: Cell[], namesServers: boolean): Section['findings'] {
  const byMessage = new Map<string, { finding: Finding; places: string[] }>();
  for (const cell of cells) {
    const place = `${namesServers ? `${cell.server} ` : ''}${describeLoad(cell.load)}`;
    for (const finding of cell.findings) {
      const entry = byMessage.get(finding.message) ?? { finding, places: [] };
      entry.places.push(place);
      byMessage.set(finding.message, entry);
    }
  }

  const entries = [...byMessage.values()].map(({ finding, places }) => ({
    ...finding,
    where: places.length === cells.length && cells.length > 1 ? 'every cell' : places.join(', '),
  }));
  return entries.sort((a, b) => Number(a.severity === 'note') - Number(b.severity === 'note'));
}

/** One section for each workload. Its rows put the servers of each load next to each other. */
export function viewOf(run: Run): Section[] {
  const namesServers = new Set(run.cells.map((cell) => cell.server)).size > 1;
  const workloads = [...new Set(run.cells.map((cell) => cell.workload))];

  return workloads.map((workload) => {
    const cells = run.cells
      .filter((cell) => cell.workload === workload)
      .sort(
        ({ load: a }, { load: b }) =>
          (a.rate ?? 0) - (b.rate ?? 0) || (a.concurrency ?? 0) - (b.concurrency ?? 0),
      );
    const columns = columnsFor(cells, namesServers);
    const scenario = cells[0]?.settings.scenario;

    return {
      title: workload === scenario ? workload : `${workload}: ${scenario}`,
      about: describeServers(cells),
      columns,
      rows: cells.map((cell) => ({
        values: columns.map((column) => column.valueIn(cell) ?? '-'),
        verdict: cell.verdict,
      })),
      findings: gatherFindings(cells, namesServers),
    };
  });
}
