import type { DistributionName } from '../schema/metrics.ts';
import type { RequestRecord } from '../schema/record.ts';
import type { Figures } from '../schema/run.ts';
import type { Slo } from '../schema/settings.ts';
import { couldMeetSlo, meetsSlo, tpotMs, waitMs } from './request.ts';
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
  connect_ms: (record) => record.connect_ms,
  client_delay_ms: (record) => record.client_delay_ms,
};

/** What the figures need from a trial's records, in a few numbers for each request. */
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
  readonly tokens: Figures['tokens'] = { input: 0, output: 0 };
  readonly planned = { input: 0, output: 0 };
  readonly values = new Map(
    Object.keys(PER_REQUEST).map((name) => [name as PerRequest, [] as number[]]),
  );
  /** Gaps are whole microseconds, so counting equal ones loses nothing. */
  readonly gapCountsUs = new Map<number, number>();
  readonly timeline = new Timeline();
  metSlo = 0;
  /** Cut off while they could still have met the SLO. */
  undecidedSlo = 0;
  readonly #slo: Slo | undefined;

  constructor(slo: Slo | undefined) {
    this.#slo = slo;
  }

  add(record: RequestRecord): void {
    const { requests } = this;
    this.timeline.add(record);
    requests.sent++;
    if (record.retried) requests.retried++;

    if (record.status !== 'cut-off') {
      this.planned.input += record.planned.input;
      this.planned.output += record.planned.output;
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

  #addSuccess(record: RequestRecord): void {
    const { tokens, gapCountsUs } = this;
    this.requests.ok++;
    tokens.input += record.tokens.input;
    tokens.output += record.tokens.output;
    if (record.tokens.cached !== undefined) {
      tokens.cached = (tokens.cached ?? 0) + record.tokens.cached;
    }
    if (this.#slo && meetsSlo(record, this.#slo)) this.metSlo++;

    for (const [name, values] of this.values) {
      const value = PER_REQUEST[name](record);
      if (value !== undefined) values.push(value);
    }
    for (const gap of record.gaps_us) gapCountsUs.set(gap, (gapCountsUs.get(gap) ?? 0) + 1);
  }
}
