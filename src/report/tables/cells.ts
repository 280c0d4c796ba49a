/** Builds the tables of cells, with the audit's findings. */

import { groupBy } from '../../core/base/collections.ts';
import { formatCount } from '../../core/format/numbers.ts';
import { loadInWords, workloadInWords } from '../../core/format/words.ts';
import type { GateResult } from '../../core/schema/comparison.ts';
import {
  DISTRIBUTIONS,
  type DistributionName,
  SCALARS,
  type ScalarName,
  type Statistic,
} from '../../core/schema/metrics.ts';
import type { Cell, Finding, Verdict } from '../../core/schema/run.ts';
import { isOpenLoop } from '../../core/schema/settings.ts';
import { sloResultsOf } from './capacity.ts';
import { detailSections } from './details.ts';
import {
  type Column,
  figure,
  type Note,
  numbers,
  type Section,
  type Tone,
  words,
} from './section.ts';

export const TONES: Record<Verdict | Finding['severity'], Tone> = {
  valid: 'good',
  note: 'quiet',
  suspect: 'warn',
  invalid: 'bad',
  failed: 'bad',
  skipped: 'quiet',
  unaudited: 'quiet',
};

interface ColumnSource extends Column {
  valueIn(cell: Cell): string | number | undefined;
}

function scalar(name: ScalarName, dropOrder?: number): ColumnSource {
  const { label, unit } = SCALARS[name];
  const valueIn = ({ metrics }: Cell) =>
    metrics[name] === undefined ? undefined : figure(metrics[name], name);
  return { label, detail: unit, isNumeric: true, dropOrder, valueIn };
}

function statistic(name: DistributionName, which: Statistic, dropOrder?: number): ColumnSource {
  const { label, unit } = DISTRIBUTIONS[name];
  const valueIn = ({ metrics }: Cell) => metrics[name]?.[which];
  return { label, detail: `${which} ${unit}`, isNumeric: true, dropOrder, valueIn };
}

function describeSuccesses({ requests: { ok, sent } }: Cell): string | undefined {
  if (sent === 0) return undefined;
  return ok === sent ? formatCount(ok) : `${formatCount(ok)}/${formatCount(sent)}`;
}

function columnsFor(
  cells: Cell[],
  namesServers: boolean,
  hasMissedSlo: (cell: Cell) => boolean,
): ColumnSource[] {
  const isOpen = cells.some((cell) => isOpenLoop(cell.load));
  const thinksFirst = cells.some(
    ({ metrics }) => metrics.first_answer_ms?.p50 !== metrics.ttft_ms?.p50,
  );

  const isStreamed = cells.some(({ metrics }) => metrics.ttft_ms);
  const isRepeated = cells.some((cell) => cell.trials.length > 1);

  const candidates: (ColumnSource | false)[] = [
    { ...words('Load'), valueIn: (cell) => loadInWords(cell.load) },
    namesServers && { ...words('Server'), valueIn: (cell) => cell.server },
    isRepeated && { ...numbers('Trials', '', 0), valueIn: (cell) => String(cell.trials.length) },
    { ...numbers('OK'), valueIn: describeSuccesses },
    scalar('highest_rate_per_s'),
    scalar('highest_concurrency'),
    scalar('requests_per_s', 6),
    scalar('goodput_per_s'),
    scalar('slo_met_percent', 8),
    scalar('inputs_per_s'),
    scalar('input_tokens_per_s', isStreamed ? 0 : undefined),
    scalar('output_tokens_per_s'),
    scalar('steady_output_tokens_per_s', 4),
    statistic('user_tokens_per_s', 'p50', 2),
    isOpen && statistic('wait_ms', 'p99', 9),
    statistic('ttft_ms', 'p50'),
    statistic('ttft_ms', 'p99', 10),
    thinksFirst && statistic('first_answer_ms', 'p50', 5),
    statistic('tpot_ms', 'p50'),
    statistic('tpot_ms', 'p99', 7),
    statistic('itl_ms', 'p99', 1),
    statistic('e2e_ms', 'p50', isStreamed ? 3 : undefined),
    !isStreamed && statistic('e2e_ms', 'p99'),
    isOpen && statistic('e2e_from_due_ms', 'p50', 3),
    statistic('client_delay_ms', 'mean', 11),
    scalar('kl_divergence'),
    scalar('top_token_agreement_percent', 5),
    {
      ...words('Verdict'),
      valueIn: (cell) => cell.verdict + (hasMissedSlo(cell) ? ', missed SLO' : ''),
    },
  ];
  return candidates
    .filter((column) => column !== false)
    .filter((column) => cells.some((cell) => column.valueIn(cell) !== undefined));
}

function describeApi({ apis, settings }: Cell): string {
  if (apis) return 'several APIs';
  return `${settings?.request.api} API${settings?.request.stream === false ? ', unstreamed' : ''}`;
}

function describeServers(cells: Cell[]): string[] {
  const lines = cells.flatMap((cell) => {
    const { server, simulated, labels = {}, synthetic_acceptance, imported } = cell;
    const [trial] = cell.trials;
    const synthetic = synthetic_acceptance && `SYNTHETIC acceptance of ${synthetic_acceptance}`;
    if (imported) {
      const facts = [
        imported.model,
        simulated && 'SIMULATED engine',
        synthetic,
        `imported from ${imported.tool}`,
        cell.verdict === 'unaudited' && 'not audited',
      ];
      return `${server}: ${facts.filter(Boolean).join(', ')}`;
    }
    if (!trial) return [];
    const { model, dialect } = trial.engine;
    const engine = simulated ? 'SIMULATED engine' : dialect;
    const labelled = Object.entries(labels).map(([name, value]) => `${name} ${value}`);
    if (synthetic) labelled.unshift(synthetic);
    return `${server}: ${[cell.models ? 'several models' : model, engine, describeApi(cell), ...labelled, `${cell.clock} clock`].join(', ')}`;
  });
  return [...new Set(lines)];
}

export function noteOf({ severity, message }: Finding, heading: string): Note {
  return { tone: TONES[severity], label: severity, heading, message };
}

/** These notes are about a server's flags, so they are the same under each workload. */
const ABOUT_SERVER = ['cache-unchecked', 'metrics-unknown'];

/**
 * Cells whose findings have the same message share one note. `shown` gathers the notes about a
 * server, which later workloads leave out.
 */
function gatherFindings(cells: Cell[], namesServers: boolean, shown: Set<string>): Note[] {
  const earlier = new Set(shown);
  const found = cells.flatMap((cell) => {
    const place = `${namesServers ? `${cell.server} at ` : ''}${loadInWords(cell.load)}`;
    return cell.findings.flatMap((finding) => {
      const key = JSON.stringify([cell.server, finding.message]);
      if (finding.severity === 'note' && ABOUT_SERVER.includes(finding.code)) shown.add(key);
      return earlier.has(key) ? [] : { finding, place };
    });
  });
  const notes = [...groupBy(found, ({ finding }) => finding.message).values()].map((same) => {
    const [{ finding }] = same;
    const places = same.map(({ place }) => place);
    const isEverywhere = places.length === cells.length && cells.length > 1;
    return noteOf(finding, `${finding.code} (${isEverywhere ? 'every cell' : places.join(', ')})`);
  });
  return notes.sort((a, b) => Number(a.tone === 'quiet') - Number(b.tone === 'quiet'));
}

/** Sorts by rate or replay speed, and then by concurrency. */
export function byLoad({ load: a }: Pick<Cell, 'load'>, { load: b }: Pick<Cell, 'load'>): number {
  return (
    (a.rate ?? a.speed ?? 0) - (b.rate ?? b.speed ?? 0) ||
    (a.concurrency ?? 0) - (b.concurrency ?? 0)
  );
}

/**
 * Gives one section for each workload. Its rows are sorted by load, so servers at the same load are
 * adjacent.
 */
export function cellSections(all: Cell[], gates?: GateResult[]): Section[] {
  const slos = sloResultsOf(all, gates);
  const hasMissedSlo = (cell: Cell): boolean => slos.get(cell)?.isMet === false;
  const namesServers = new Set(all.map((cell) => cell.server)).size > 1;
  const shown = new Set<string>();

  return [...groupBy(all, (cell) => cell.workload)].flatMap(([workload, cells]) => {
    cells.sort(byLoad);
    const columns = columnsFor(cells, namesServers, hasMissedSlo);
    const scenario = cells[0]?.settings?.workload.name ?? workload;

    const own: Section = {
      title: `${workload === scenario ? '' : `${workload}: `}${workloadInWords(scenario)}`,
      about: [
        ...describeServers(cells),
        ...new Set(cells.flatMap((cell) => (slos.has(cell) ? `SLO: ${slos.get(cell)?.slo}` : []))),
      ],
      columns,
      rows: cells.map((cell) => ({
        values: columns
          .map((column) => column.valueIn(cell))
          .map((value) => (typeof value === 'string' ? value : figure(value))),
        tone: cell.verdict === 'valid' && hasMissedSlo(cell) ? 'warn' : TONES[cell.verdict],
        cell,
      })),
      notes: gatherFindings(cells, namesServers, shown),
    };
    return [own, ...detailSections(workload, cells, namesServers)];
  });
}
