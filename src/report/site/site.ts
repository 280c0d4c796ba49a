/**
 * Provides all the data that a page can ask for, by path. A report embeds it, the dashboard serves
 * it, and an export writes it to files.
 */

import { compact, minBy, uniq } from 'es-toolkit';
import { groupBy, Memo } from '../../core/base/collections.ts';
import { globMatcher } from '../../core/base/glob.ts';
import { headingOf, workloadInWords } from '../../core/format/words.ts';
import { valueAt, withSubstitutes } from '../../core/schema/metrics.ts';
import type { Cell, Run } from '../../core/schema/run.ts';
import { nameMasterRuns } from '../../core/store/migrate.ts';
import { officialIn } from '../../core/store/published.ts';
import type { Found } from '../../core/store/read.ts';
import type { RunFolder } from '../../core/store/run-folder.ts';
import type { Checkout } from '../../judge/history/checkout.ts';
import { historyOf, suiteOf } from '../../judge/history/history.ts';
import { inCommitOrder, NO_COMMITS } from '../../judge/history/order.ts';
import { TOLD_METRICS } from '../tables/answer/changes.ts';
import { answerOf } from '../tables/answer.ts';
import {
  describeSeries,
  describeStep,
  HISTORY_METRICS,
  unconfirmedNote,
} from '../tables/history.ts';
import type { Note } from '../tables/section.ts';
import { changesSince } from '../tables/side-by-side.ts';
import type { ListedBisect } from './bisects.ts';
import { depthOf } from './depth.ts';
import { type Digest, digestOf } from './digest.ts';
import { readLog } from './logs.ts';
import type { History, Milestone, Overview, RunPage, RunSummary } from './pages.ts';
import { latestOf, type Point, withSweepsJoined } from './points.ts';
import { withVariantsNamed } from './variants.ts';
import { runOfWhole, type Whole, wholesOf } from './wholes.ts';

/** A run that is read in full only when it is asked for. */
export interface Listed {
  digest: Digest;
  folder?: RunFolder;
  read(): Run;
}

export function listed({ run, folder }: Found): Listed {
  return { digest: digestOf(run), folder, read: () => run };
}

interface Contents {
  runs: Listed[];
  /** The ids of the published runs, latest publication first. */
  published?: string[];
  milestones?: Milestone[];
  warnings?: string[];
  checkout?: Checkout;
  bisects?: ListedBisect[];
}

/** The overview mentions a step change for this many runs after it happened. */
const RECENT_RUNS = 7;
const SERVERS_NAMED = 4;

/** Gives the id of the run before each run. */
function predecessorsOf(runs: Run[], checkout?: Checkout): Map<string, string | undefined> {
  const bySource = groupBy(inCommitOrder(runs, checkout?.graph ?? NO_COMMITS), (run) => {
    const [cell] = run.cells;
    return JSON.stringify(
      suiteOf(run, checkout) ?? cell?.imported?.file ?? [cell?.server, cell?.workload],
    );
  });
  return new Map(
    [...bySource.values()].flatMap((same) => same.map(({ id }, at) => [id, same[at - 1]?.id])),
  );
}

export class Site {
  readonly #contents: Contents;
  readonly #byId: Map<string, Listed>;
  /** The outlines are ordered newest first. */
  readonly #outlines: Run[];
  readonly #summaries = new Map<string, RunSummary>();
  #joined?: { points: Point[]; wholes: Whole[] };
  readonly #histories = new Memo<History>();

  constructor(contents: Contents) {
    const dateOf = ({ digest }: Listed): string => digest.outline.provenance.started_at;
    const runs = contents.runs.toSorted((a, b) => dateOf(a).localeCompare(dateOf(b)));
    const published = new Set(contents.published);
    const previous = predecessorsOf(
      nameMasterRuns(runs.map(({ digest }) => digest.outline)),
      contents.checkout,
    );
    for (const { digest, folder } of runs) {
      const { outline, tone, headline, has, logs, hasBaseline } = digest;
      const { id, provenance } = outline;
      const [cell] = outline.cells;
      const file = provenance.suite?.file ?? cell?.imported?.file;
      const name = file ?? (cell ? workloadInWords(cell.workload) : 'checks');
      this.#summaries.set(id, {
        id,
        name,
        suite: suiteOf(outline, contents.checkout),
        servers: uniq(outline.cells.map(({ server }) => server)).slice(0, SERVERS_NAMED),
        date: provenance.started_at,
        commit: provenance.commit,
        tone,
        headline,
        has,
        logs: folder ? logs : [],
        hasBaseline,
        isImported: !provenance.host,
        isPublished: published.has(id),
        previous: previous.get(id),
      });
    }
    this.#contents = contents;
    this.#byId = new Map(runs.reverse().map((one) => [one.digest.outline.id, one]));
    this.#outlines = [...this.#byId.values()].map(({ digest }) => digest.outline);
  }

  /**
   * Lists the site's paths. If `maxCells` limits the cells' details, cells that are not valid get
   * them first.
   */
  paths(maxCells = Number.POSITIVE_INFINITY, maxLogs = Number.POSITIVE_INFINITY): string[] {
    const cells = [...this.#byId.values()]
      .flatMap(({ digest, folder }) => (folder ? digest.points : []))
      .filter(({ verdict }) => !['failed', 'skipped', 'unaudited'].includes(verdict))
      .sort((a, b) => Number(a.verdict === 'valid') - Number(b.verdict === 'valid'));
    const byRun = groupBy(cells.slice(0, maxCells), ({ run }) => run);
    const logs = [...this.#summaries.values()]
      .reverse()
      .flatMap(({ id, logs: own }) => own.map((_, at) => `log/${id}/${at}`));
    return [
      'overview',
      ...logs.slice(0, maxLogs),
      ...(this.#contents.bisects ?? []).map(({ summary }) => `bisect/${summary.id}`),
      ...this.#points().wholes.map(({ id }) => `run/${id}`),
      ...(this.#byId.size > 1 ? HISTORY_METRICS.map((metric) => `history/${metric}`) : []),
      ...this.#outlines.flatMap(({ id }) => [
        `run/${id}`,
        ...(byRun.get(id) ?? []).map(({ cell }) => `cell/${id}/${cell}`),
      ]),
    ];
  }

  async get(path: string): Promise<object | undefined> {
    const [kind, name = '', index] = path.split('/');
    if (path === 'overview') return this.#overview();
    if (kind === 'history') return HISTORY_METRICS.includes(name) ? this.#history(name) : undefined;
    if (kind === 'bisect')
      return this.#contents.bisects?.find(({ summary }) => summary.id === name)?.read();
    const { read, folder, digest } = this.#byId.get(name) ?? {};
    const run = read?.() ?? this.#whole(name);
    if (run && kind === 'run')
      return { run, answer: answerOf(this.#compared(run)) } satisfies RunPage;
    const log = kind === 'log' && digest?.logs[Number(index)];
    if (log && run && folder) return readLog(run, folder, log.name, 'whole');
    const cell = run?.cells[Number(index)];
    return kind === 'cell' && run && cell && folder ? depthOf(run, cell, folder) : undefined;
  }

  #whole(id: string): Run | undefined {
    const whole = this.#points().wholes.find((one) => one.id === id);
    return whole && runOfWhole(whole, (run) => this.#byId.get(run)?.read());
  }

  #points(): { points: Point[]; wholes: Whole[] } {
    if (this.#joined) return this.#joined;
    const { published = [], checkout } = this.#contents;
    const outlines = published.flatMap((id) => this.#byId.get(id)?.digest.outline ?? []);
    const official = new Set<Cell | undefined>(officialIn(outlines).flatMap(({ cells }) => cells));
    const named = withVariantsNamed(
      [...this.#byId.values()].flatMap(({ digest: { outline, points: own } }) =>
        own.map((point) => ({
          point: {
            ...point,
            suite: suiteOf(outline, checkout),
            isOfficial: official.has(outline.cells[point.cell]) || undefined,
          },
          settings: outline.cells[point.cell]?.settings,
        })),
      ),
    );
    const points = withSweepsJoined(named);
    const imported = points.filter(({ run }) => this.#summaries.get(run)?.isImported);
    this.#joined = { points, wholes: wholesOf(imported) };
    return this.#joined;
  }

  #metrics(): string[] {
    const cells = this.#outlines.flatMap((outline) => outline.cells);
    const firstWith = (metric: string): number =>
      cells.findIndex((cell) => valueAt(cell, metric) !== undefined);
    const all = HISTORY_METRICS.filter((metric) => firstWith(metric) >= 0);
    return uniq([...compact([minBy(all, firstWith)]), ...all]);
  }

  #overview(): Overview {
    const { warnings = [], bisects = [] } = this.#contents;
    const { points, wholes } = this.#points();
    const newest = [...this.#byId.values()].find(({ digest }) => digest.outline.provenance.host);
    const cellOf = ({ run, cell }: Point) => this.#byId.get(run)?.read().cells[cell] ?? [];
    const subject = newest
      ? this.#compared(newest.read())
      : { cells: latestOf(points).flatMap(cellOf) };
    return {
      answer: answerOf(subject, this.#recentChanges(newest?.digest.outline.id)),
      runs: [...this.#summaries.values()].reverse(),
      points,
      metrics: this.#metrics(),
      wholes: wholes.map(({ points: own, ...whole }) => ({ ...whole, cells: own.length })),
      bisects: bisects.map(({ summary }) => summary),
      warnings,
    };
  }

  /** Gives the run with its own comparisons, or else with those that its answer needs against the run before it. */
  #compared(run: Run): Run {
    const previous = this.#byId.get(this.#summaries.get(run.id)?.previous ?? '');
    if (run.comparisons?.length || !previous) return run;
    const comparisons = changesSince(previous.read(), run, withSubstitutes(TOLD_METRICS));
    return { ...run, comparisons };
  }

  /** Gives the recent changes in the series of this run, or in all series if the store has only imports. */
  #recentChanges(id: string | undefined): Note[] {
    // A history takes long to build for a large store, even for a metric that no cell has.
    const all = (['output_tokens_per_s', 'inputs_per_s'] as const)
      .filter((metric) =>
        this.#outlines.some(({ cells }) => cells.some(({ metrics }) => metrics[metric])),
      )
      .flatMap((metric) => this.#history(metric).series);
    return all.flatMap((series) => {
      const { points, failures, steps, unconfirmed } = series;
      const own = id ? [...points, ...failures].find(({ run }) => run === id) : points.at(-1);
      if (!own) return [];
      // A run of an old commit has no part in what changed after that commit.
      const recent = points.filter(({ order }) => order <= own.order).slice(-RECENT_RUNS);
      const notes = steps
        .filter(({ to }) => recent.includes(to))
        .map(
          (step): Note => ({
            tone: step.regression ? 'warn' : 'good',
            label: 'step',
            heading: describeSeries(series),
            message: describeStep(step),
          }),
        );
      if (unconfirmed && recent.includes(unconfirmed.to))
        notes.push(unconfirmedNote(series, unconfirmed));
      return notes.map((note) => ({
        ...note,
        message: `${headingOf(series.metric)} ${note.message}`,
      }));
    });
  }

  #history(metric: string): History {
    return this.#histories.get(metric, () => {
      const { milestones: all = [], checkout } = this.#contents;
      const from = this.#outlines.at(-1)?.provenance.started_at ?? '';
      const milestones = all.filter(({ date }) => date >= from);
      const matchers = milestones.map(({ keys }) => globMatcher(keys));
      const byServer = new Memo<number[]>();
      const series = historyOf(this.#outlines, [metric], checkout).map((one) => ({
        ...one,
        milestones: byServer.get(one.server, () =>
          matchers.flatMap((isMatch, at) => (isMatch(one.server.replace(/\[.*/, '')) ? at : [])),
        ),
      }));
      return { series, milestones };
    });
  }
}
