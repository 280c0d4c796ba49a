/**
 * Builds the tables that follow a workload's main table: its parts, its turns, a search, and the
 * server's metrics.
 */

import { uniq } from 'es-toolkit';
import { formatCount, formatDuration, plural } from '../../core/format/numbers.ts';
import { describeSearch } from '../../core/format/search.ts';
import { loadInWords } from '../../core/format/words.ts';
import { infoOf, type Metrics, valueAt } from '../../core/schema/metrics.ts';
import type { Cell, Figures } from '../../core/schema/run.ts';
import type { SearchPoint } from '../../core/schema/search.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
import { isSettled, outcomeOf } from '../../core/stats/search.ts';
import { kneeSections } from './knees.ts';
import { type Column, figure, numbers, type Section, section, words } from './section.ts';

const BREAKDOWN = [
  'inputs_per_s',
  'output_tokens_per_s',
  'ttft_ms.p50',
  'ttft_ms.p99',
  'tpot_ms.p50',
  'e2e_ms.p50',
  'cache_hit_percent',
  'ideal_cache_hit_percent',
];
const STAGES = [
  'requests_per_s',
  'output_tokens_per_s',
  'ttft_ms.p50',
  'ttft_ms.p99',
  'tpot_ms.p50',
  'e2e_ms.p50',
  'recovery_s',
];
const AGENTS = [
  'output_tokens_per_s',
  'e2e_interactivity.p90',
  'ttft_ms.p90',
  'cache_hit_percent',
  'theoretical_cache_hit_percent',
];
const CACHE = [
  'cache_hit_percent',
  'server_cache_hit_percent',
  'ideal_cache_hit_percent',
  'theoretical_cache_hit_percent',
  'cold_ttft_ms',
  'warm_ttft_ms',
  'ttft_speedup',
  'round_speedup',
];
const SERVER = [
  'server_running_mean',
  'server_queue_mean',
  'server_queue_max',
  'server_queue_ms',
  'server_prefill_ms',
  'server_decode_ms',
  'kv_use_max_percent',
  'acceptance_length',
];
const COSTS = [
  'output_tokens_per_s_per_gpu',
  'total_tokens_per_s_per_gpu',
  'cost_per_million_output_tokens',
  'cost_per_million_total_tokens',
  'power_w',
  'joules_per_output_token',
];

interface Line {
  names: string[];
  metrics: Metrics;
}

function columnOf(metric: string): Column {
  const { label, unit } = infoOf(metric);
  return numbers(label, [metric.split('.')[1], unit].filter(Boolean).join(' '));
}

function tableOf(title: string, heads: Column[], lines: Line[], metrics: string[]): Section {
  const shown = metrics.filter((metric) =>
    lines.some((line) => valueAt(line, metric) !== undefined),
  );
  const rows = lines.map((line) => ({
    values: [...line.names, ...shown.map((metric) => figure(valueAt(line, metric)))],
  }));
  const columns = [...heads, ...shown.map(columnOf)];
  return section(title, { columns, rows: shown.length > 0 ? rows : [] });
}

export function detailSections(workload: string, cells: Cell[], namesServers: boolean): Section[] {
  const heads = [words('Load'), ...(namesServers ? [words('Server')] : [])];
  const namesOf = ({ load, server }: Cell): string[] => [
    loadInWords(load),
    ...(namesServers ? [server] : []),
  ];
  const whole = (kept: Cell[]): Line[] =>
    kept.map((cell) => ({ names: namesOf(cell), metrics: cell.metrics }));
  const breakdown = (
    label: string,
    groupsOf: (cell: Cell) => Record<string, Figures> | undefined,
  ): Section => {
    const lines = cells.flatMap((cell) =>
      Object.entries(groupsOf(cell) ?? {}).map(([name, { requests, tokens, metrics }]) => ({
        names: [
          ...namesOf(cell),
          name,
          formatCount(requests.ok),
          requests.ok ? formatCount(tokens.input / requests.ok) : '-',
        ],
        metrics,
      })),
    );
    return tableOf(
      `${workload}, by ${label === 'API' ? label : label.toLowerCase()}`,
      [...heads, words(label), numbers('OK'), numbers('Input', 'tokens')],
      lines,
      BREAKDOWN,
    );
  };

  const has = ({ findings }: Cell, wanted: string) => findings.some(({ code }) => code === wanted);
  const cached = cells.filter(
    (cell) =>
      cell.metrics.ideal_cache_hit_percent ||
      cell.metrics.server_cache_hit_percent ||
      has(cell, 'cache-hits'),
  );
  // The server's metrics are shown only if it queued or preempted requests, or used speculative decoding.
  const showsServer = cells.some(
    (cell) =>
      cell.metrics.server_queue_max || cell.metrics.acceptance_length || has(cell, 'preempted'),
  );

  const tables = [
    ...cells.map((cell) => stageSection(workload, cell, namesServers)),
    tableOf(
      `${workload}, agents' sessions`,
      [...heads, words('Agents'), numbers('OK')],
      cells.flatMap((cell) => agentLines(cell, namesOf(cell))),
      AGENTS,
    ),
    breakdown('Part', (cell) => cell.parts),
    breakdown('API', (cell) => cell.apis),
    breakdown('Model', (cell) => cell.models),
    breakdown('Turn', (cell) => cell.turns),
    ...cells.flatMap((cell) => searchSections(workload, cell)),
    tableOf(`${workload}, prefix cache`, heads, whole(cached), CACHE),
    tableOf(`${workload}, as the server saw it`, heads, showsServer ? whole(cells) : [], SERVER),
    tableOf(`${workload}, cost`, heads, whole(cells), COSTS),
    section(`${workload}, by client host`, {
      columns: [
        ...heads,
        numbers('Trial'),
        words('Host'),
        numbers('Requests'),
        numbers('Clock offset', 'ms'),
        numbers('Give or take', 'ms'),
      ],
      rows: cells.flatMap((cell) =>
        cell.trials.flatMap(({ round, shards = [] }) =>
          shards.map(({ host, requests, clock_offset_ms, clock_uncertainty_ms }) => ({
            values: [
              ...namesOf(cell),
              String(round),
              host,
              formatCount(requests),
              clock_offset_ms?.toFixed(2) ?? '-',
              clock_uncertainty_ms?.toFixed(2) ?? '-',
            ],
          })),
        ),
      ),
    }),
  ];
  return [
    ...kneeSections(workload, cells, namesServers),
    ...tables.filter(({ rows }) => rows.length > 0),
  ];
}

function agentLines({ agents, ...whole }: Cell, names: string[]): Line[] {
  // An imported result has only the figures of all agents together.
  const isAgentic = agents ?? whole.metrics.theoretical_cache_hit_percent !== undefined;
  const groups = isAgentic ? Object.entries({ all: whole, ...agents }) : [];
  return groups.map(([name, { requests, metrics }]) => ({
    names: [...names, name, formatCount(requests.ok)],
    metrics,
  }));
}

function stageSection(
  workload: string,
  { server, settings, stages = {} }: Cell,
  namesServers: boolean,
): Section {
  const { stages: planned = [], stage_unit } = settings?.load ?? {};
  const lines = planned.map(({ name, duration_ms, from, to }) => {
    const { ok = 0, sent = 0 } = stages[name]?.requests ?? {};
    const successes = ok === sent ? formatCount(ok) : `${formatCount(ok)}/${formatCount(sent)}`;
    const level = from === to ? String(from) : `${from}..${to}`;
    return {
      names: [name, formatDuration(duration_ms), level, successes],
      metrics: stages[name]?.metrics ?? {},
    };
  });
  const heads = [
    words('Stage'),
    numbers('Time'),
    numbers('Load', stage_unit === 'rate' ? 'req/s' : 'users'),
    numbers('OK'),
  ];
  return tableOf(
    `${workload}, by stage${namesServers ? ` on ${server}` : ''}`,
    heads,
    lines,
    STAGES,
  );
}

const POINT_TONES = { met: 'good', missed: 'warn', unsettled: 'quiet' } as const;

/** A point keeps more figures than a table has room for. It shows those that a limit or the SLO names. */
function shownOf(points: SearchPoint[], { search, slo = {} }: CellSettings): string[] {
  const wanted = [
    'output_tokens_per_s',
    'inputs_per_s',
    ...Object.entries(slo).flatMap(([name, limit]) => (limit === undefined ? [] : `${name}.p99`)),
    ...Object.keys({ ...search?.max, ...search?.min }),
  ];
  return uniq(wanted).filter((name) => points.some(({ figures }) => name in figures));
}

function searchSections(workload: string, { server, trials, settings }: Cell): Section[] {
  return trials.flatMap(({ search, round }) => {
    if (!search || !settings) return [];
    const { by, points, elapsed_s } = search;
    const metrics = shownOf(points, settings);
    const time = elapsed_s === undefined ? '' : ` and ${formatDuration(1000 * elapsed_s)}`;
    const trial = trials.length > 1 ? `, trial ${round}` : '';
    // The report opens with an unsettled answer, and the rows show where each trial stopped.
    const answer = isSettled(search.ending)
      ? `${describeSearch(search, settings)} It`
      : 'It did not settle, and';
    return section(`${workload}, search on ${server}${trial}`, {
      about: [`${answer} took ${plural(search.trials, 'load')}${time}.`],
      columns: [
        numbers(by === 'rate' ? 'Rate' : 'Users'),
        ...metrics.map(columnOf),
        words('Limits'),
      ],
      rows: points.map((point) => ({
        values: [
          String(point.value),
          ...metrics.map((name) => figure(point.figures[name])),
          point.doubts ? `unsettled: ${point.reason}` : (point.reason ?? 'met'),
        ],
        tone: POINT_TONES[outcomeOf(point)],
      })),
    });
  });
}
