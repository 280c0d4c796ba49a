import { mapValues } from 'es-toolkit';
import { type DistributionName, GROUPINGS, type Grouping } from '../../core/schema/metrics.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import type { Figures } from '../../core/schema/run.ts';
import type { CellSettings, Slo } from '../../core/schema/settings.ts';
import { stageAt, type TimedStage, timed } from '../../core/schema/stages.ts';
import { Tally } from '../../core/stats/tally.ts';
import { RecoveryLog } from './recovery.ts';
import { couldMeetSlo, hasLimit, idealCached, meetsSlo, tpotMs, waitMs } from './request.ts';
import { Slices } from './slices.ts';
import type { StagedSamples } from './staged.ts';
import { Timeline } from './timeline.ts';

type PerRequest = Exclude<DistributionName, 'itl_ms'>;

/** Each distribution's value for one successful request. */
const PER_REQUEST: Record<PerRequest, (record: RequestRecord) => number | undefined> = {
  ttft_ms: (record) => record.ttft_ms,
  first_answer_ms: (record) => record.first_answer_ms,
  tpot_ms: tpotMs,
  e2e_ms: (record) => record.e2e_ms,
  wait_ms: waitMs,
  e2e_from_due_ms: (record) => waitMs(record) + record.e2e_ms,
  user_tokens_per_s: (record) => {
    const tpot = tpotMs(record);
    return tpot ? 1000 / tpot : undefined;
  },
  // These are seconds for each token, which `figures.ts` inverts once it has their percentiles.
  e2e_interactivity: ({ agent, e2e_ms, tokens }) =>
    agent === undefined || tokens.output === 0 ? undefined : e2e_ms / 1000 / tokens.output,
  connect_ms: (record) => record.connect_ms,
  client_delay_ms: (record) => record.client_delay_ms,
};

/** This turn and all later ones are reported as one group. */
const LAST_TURN_GROUP = 20;

interface Grouped {
  hasTurns: boolean;
  stages?: TimedStage[];
}

/** Each gives the name of the group that a request belongs to, if the load has such groups. */
const GROUPS: Record<Grouping, (record: RequestRecord, load: Grouped) => string | undefined> = {
  stages: ({ due_ms }, { stages }) => stages && stageAt(stages, due_ms).name,
  parts: ({ part }) => part,
  agents: ({ agent }) => (agent === undefined ? undefined : agent === 0 ? 'main' : 'sub-agents'),
  turns({ turn, agent }, { hasTurns }) {
    if (!hasTurns || agent !== undefined) return undefined;
    return turn + 1 < LAST_TURN_GROUP ? `${turn + 1}` : `${LAST_TURN_GROUP}+`;
  },
  apis: ({ api }) => api,
  models: ({ model }) => model,
};

/** Keeps the few numbers of each request that the figures need, so that records need not be held. */
export class Samples {
  readonly requests: Omit<Figures['requests'], 'peak_in_flight'> = {
    sent: 0,
    ok: 0,
    failed: 0,
    cut_off: 0,
    unsent: 0,
    retried: 0,
    failed_by_cause: {},
  };
  readonly tokens: Figures['tokens'] & { output: number } = { input: 0, output: 0 };
  readonly inputs = { count: 0, tokens: 0, batch: 0 };
  /** Whether any request was for text, and whether any such reply came whole. */
  generates = false;
  hasWholeText = false;
  readonly planned = { input: 0, output: 0 };
  readonly values = new Map(
    Object.keys(PER_REQUEST).map((name) => [name as PerRequest, [] as number[]]),
  );
  /** Gaps are whole microseconds, so counting equal ones loses nothing. */
  readonly gapsUs = new Tally();
  readonly timeline = new Timeline();
  metSlo = 0;
  /** Counts the requests that were cut off while they could still have met the SLO, or that it has no limit for. */
  undecidedSlo = 0;
  idealCached = 0;
  /** These count the blocks that a trace lists, and those of them that it had listed before. */
  readonly blocks = { listed: 0, hit: 0 };
  readonly staged: StagedSamples | undefined;
  readonly groups = mapValues(GROUPS, () => new Map<string, Samples>());
  readonly #slo: Slo | undefined;
  readonly #load: Grouped;
  readonly #isGroup: boolean;

  constructor(
    { slo, multi_turn, load }: Pick<CellSettings, 'slo' | 'multi_turn'> & Partial<CellSettings>,
    isGroup = false,
  ) {
    this.#slo = slo;
    this.#load = { hasTurns: multi_turn, stages: load?.stages && timed(load.stages) };
    this.staged = load?.stages && { slices: new Slices(load, 0, slo), recovery: new RecoveryLog() };
    this.#isGroup = isGroup;
  }

  add(record: RequestRecord): void {
    const { requests } = this;
    this.timeline.add(record);
    this.staged?.slices.add(record);
    this.staged?.recovery.add(record);
    if (!this.#isGroup) this.#addToGroups(record);
    requests.sent++;
    if (record.retried) requests.retried++;
    this.generates ||= !record.inputs;
    this.hasWholeText ||= !record.inputs && record.unstreamed === true;
    this.inputs.batch = Math.max(this.inputs.batch, record.inputs ?? 0);

    if (record.status !== 'cut-off') {
      this.planned.input += record.planned.estimated ? record.tokens.input : record.planned.input;
      const isLimit = record.planned.unforced === 'limit';
      this.planned.output += isLimit ? record.tokens.output : record.planned.output;
    }

    if (record.status === 'ok') {
      this.#addSuccess(record);
    } else if (record.error) {
      const { cause } = record.error;
      requests.failed++;
      requests.failed_by_cause[cause] = (requests.failed_by_cause[cause] ?? 0) + 1;
    } else {
      requests.cut_off++;
      if (this.#slo && couldMeetSlo(record, this.#slo)) this.undecidedSlo++;
    }
  }

  #addToGroups(record: RequestRecord): void {
    for (const grouping of GROUPINGS) {
      const name = GROUPS[grouping](record, this.#load);
      if (name !== undefined) this.#addToGroup(this.groups[grouping], name, record);
    }
  }

  #addToGroup(groups: Map<string, Samples>, name: string, record: RequestRecord): void {
    if (!groups.has(name))
      groups.set(name, new Samples({ slo: this.#slo, multi_turn: false }, true));
    groups.get(name)?.add(record);
  }

  #addSuccess(record: RequestRecord): void {
    const { tokens } = this;
    this.requests.ok++;
    this.idealCached += idealCached(record);
    this.blocks.listed += record.planned.blocks ?? 0;
    this.blocks.hit += record.planned.hit_blocks ?? 0;
    tokens.input += record.tokens.input;
    tokens.output += record.tokens.output;
    if (record.tokens.cached !== undefined) {
      tokens.cached = (tokens.cached ?? 0) + record.tokens.cached;
    }
    if (record.inputs) {
      this.inputs.count += record.inputs;
      this.inputs.tokens += record.tokens.input;
    }
    if (this.#slo && !hasLimit(record, this.#slo)) this.undecidedSlo++;
    else if (this.#slo && meetsSlo(record, this.#slo)) this.metSlo++;

    for (const [name, values] of this.values) {
      const value = PER_REQUEST[name](record);
      if (value !== undefined) values.push(value);
    }
    this.gapsUs.addAll(record.gaps_us);
  }
}
