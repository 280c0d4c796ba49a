import { mapValues } from 'es-toolkit';
import type { DistributionName } from '../../core/schema/metrics.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import type { Figures, Grouping } from '../../core/schema/run.ts';
import { GROUPINGS } from '../../core/schema/run.ts';
import type { CellSettings, Slo } from '../../core/schema/settings.ts';
import { Tally } from '../../core/stats/tally.ts';
import { couldMeetSlo, hasLimit, idealCached, meetsSlo, tpotMs, waitMs } from './request.ts';
import { Timeline } from './timeline.ts';

type PerRequest = Exclude<DistributionName, 'itl_ms' | 'e2e_interactivity'>;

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
  connect_ms: (record) => record.connect_ms,
  client_delay_ms: (record) => record.client_delay_ms,
};

/** This turn and all later ones are reported as one group. */
const LAST_TURN_GROUP = 20;

/** Each gives the name of the group that a request belongs to, if the load has such groups. */
const GROUPS: Record<Grouping, (record: RequestRecord, hasTurns: boolean) => string | undefined> = {
  parts: ({ part }) => part,
  turns({ turn }, hasTurns) {
    if (!hasTurns) return undefined;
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
  readonly groups = mapValues(GROUPS, () => new Map<string, Samples>());
  readonly #slo: Slo | undefined;
  readonly #hasTurns: boolean;
  readonly #isGroup: boolean;

  constructor({ slo, multi_turn }: Pick<CellSettings, 'slo' | 'multi_turn'>, isGroup = false) {
    this.#slo = slo;
    this.#hasTurns = multi_turn;
    this.#isGroup = isGroup;
  }

  add(record: RequestRecord): void {
    const { requests } = this;
    this.timeline.add(record);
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
      const name = GROUPS[grouping](record, this.#hasTurns);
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
