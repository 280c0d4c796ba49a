/** All that a page can ask for, by path. A report holds it, the dashboard serves it, an export writes it. */
import { Memo } from '../base/collections.ts';
import { globMatcher } from '../base/glob.ts';
import { historyOf } from '../gate/history.ts';
import type { HistorySeries } from '../schema/comparison.ts';
import type { Cell, Run } from '../schema/run.ts';
import { describeCell } from '../schema/settings.ts';
import { officialIn } from '../store/published.ts';
import type { Found } from '../store/read.ts';
import { type Answer, answerOf, headlineOf } from './answer.ts';
import { depthOf } from './depth.ts';
import { describeStep, HISTORY_METRICS } from './history.ts';
import { latestOf, type Point, pointOf } from './points.ts';
import type { Note, Tone } from './section.ts';
import { sideBySide } from './side-by-side.ts';
import { verdictsOf } from './verdicts.ts';

export interface RunSummary {
  id: string;
  date: string;
  /** Its suite, its server, or the file that it came from. */
  name: string;
  commit?: string;
  tone: Tone;
  headline: string;
  hasChecks: boolean;
  isPublished: boolean;
  isImported: boolean;
  /** The last one before it of the same name. */
  previous?: string;
}

/** At `overview`. Its runs and points are newest first. */
export interface Overview {
  answer: Answer;
  runs: RunSummary[];
  points: Point[];
  warnings: string[];
}

/** At `run/ID`. A cell's depth is at `cell/ID/INDEX`. */
export interface RunPage {
  run: Run;
  answer: Answer;
}

export interface Milestone {
  date: string;
  /** Globs of the servers that it concerns. */
  keys: string[];
  description: string[];
  link: string;
}

/** At `history/METRIC`. A series gives its milestones by their places in the list. */
export interface History {
  series: (HistorySeries & { milestones: number[] })[];
  milestones: Milestone[];
}

export interface Contents {
  found: Found[];
  /** Ids, newest publication first. */
  published?: string[];
  milestones?: Milestone[];
  warnings?: string[];
}

/** A step is news for this many runs. */
const RECENT_RUNS = 7;

export class Site {
  readonly #contents: Contents;
  readonly #byId: Map<string, Found>;
  readonly #summaries = new Map<string, RunSummary>();
  readonly #histories = new Memo<History>();

  constructor(contents: Contents) {
    const found = contents.found.toSorted((a, b) =>
      a.run.provenance.started_at.localeCompare(b.run.provenance.started_at),
    );
    const published = new Set(contents.published);
    const lastByName = new Map<string, string>();
    for (const { run } of found) {
      const { id, provenance, cells, checks } = run;
      const name =
        provenance.suite?.file ??
        cells[0]?.imported?.file ??
        `${cells[0]?.server ?? ''} ${cells[0]?.workload ?? ''}`;
      this.#summaries.set(id, {
        ...{ id, name, date: provenance.started_at, commit: provenance.commit },
        ...headlineOf(run, verdictsOf(run)),
        ...{
          hasChecks: Boolean(checks?.length),
          isImported: !provenance.host,
          isPublished: published.has(id),
          previous: lastByName.get(name),
        },
      });
      lastByName.set(name, id);
    }
    this.#contents = contents;
    this.#byId = new Map(found.reverse().map((one) => [one.run.id, one]));
  }

  get runs(): Run[] {
    return [...this.#byId.values()].map(({ run }) => run);
  }

  /** Cells come last, and those with the most to explain first. */
  paths(maxCells = Number.POSITIVE_INFINITY): string[] {
    const cells = [...this.#byId.values()].flatMap(({ run, folder }) =>
      run.cells.flatMap(({ trials, verdict }, index) =>
        folder && trials.length > 0
          ? { path: `cell/${run.id}/${index}`, isValid: verdict === 'valid' }
          : [],
      ),
    );
    cells.sort((a, b) => Number(a.isValid) - Number(b.isValid));
    return [
      'overview',
      ...this.runs.map(({ id }) => `run/${id}`),
      ...(this.#byId.size > 1 ? HISTORY_METRICS.map((metric) => `history/${metric}`) : []),
      ...cells.slice(0, maxCells).map(({ path }) => path),
    ];
  }

  async get(path: string): Promise<object | undefined> {
    const [kind, name = '', index] = path.split('/');
    if (path === 'overview') return this.overview();
    if (kind === 'history') return HISTORY_METRICS.includes(name) ? this.#history(name) : undefined;
    const { run, folder } = this.#byId.get(name) ?? {};
    if (run && kind === 'run')
      return { run, answer: answerOf(this.#compared(run)) } satisfies RunPage;
    const cell = run?.cells[Number(index)];
    return kind === 'cell' && cell && folder ? depthOf(cell, folder) : undefined;
  }

  overview(): Overview {
    const { runs } = this;
    const { published = [], warnings = [] } = this.#contents;
    const official = new Set(
      officialIn(published.flatMap((id) => this.#byId.get(id)?.run ?? [])).flatMap(
        ({ cells }) => cells,
      ),
    );
    const cells = new Map<Point, Cell>();
    for (const run of runs) {
      for (const [index, cell] of run.cells.entries()) {
        const point = pointOf(run, cell, index);
        if (official.has(cell)) point.isOfficial = true;
        cells.set(point, cell);
      }
    }
    const points = [...cells.keys()];
    const newest = runs.find(({ provenance }) => provenance.host);
    const latest = {
      ...(newest && this.#compared(newest)),
      cells: newest?.cells ?? latestOf(points).flatMap((point) => cells.get(point) ?? []),
    };
    return {
      answer: answerOf(latest, this.#recentSteps()),
      runs: [...this.#summaries.values()].reverse(),
      points,
      warnings,
    };
  }

  /** With its own comparisons, or else against the run before it. */
  #compared(run: Run): Run {
    const previous = this.#byId.get(this.#summaries.get(run.id)?.previous ?? '')?.run;
    if (run.comparisons?.length || !previous) return run;
    return {
      ...run,
      comparisons: sideBySide({ run: previous }, { run }, 'the run before').comparisons,
    };
  }

  #recentSteps(): Note[] {
    return this.#history('output_tokens_per_s').series.flatMap(({ points, steps, ...cell }) =>
      steps
        .filter(({ to }) => points.slice(-RECENT_RUNS).includes(to))
        .map(
          (step): Note => ({
            tone: step.is_regression ? 'warn' : 'good',
            label: 'step',
            heading: describeCell(cell),
            message: `Output tok/s ${describeStep(step)}`,
          }),
        ),
    );
  }

  #history(metric: string): History {
    return this.#histories.get(metric, () => {
      const { milestones: all = [] } = this.#contents;
      const from = this.runs.at(-1)?.provenance.started_at ?? '';
      const milestones = all.filter(({ date }) => date >= from);
      const matchers = milestones.map(({ keys }) => globMatcher(keys));
      const byServer = new Memo<number[]>();
      const series = historyOf(this.runs, [metric]).map((one) => ({
        ...one,
        milestones: byServer.get(one.server, () =>
          matchers.flatMap((isMatch, at) => (isMatch(one.server.replace(/\[.*/, '')) ? at : [])),
        ),
      }));
      return { series, milestones };
    });
  }
}
