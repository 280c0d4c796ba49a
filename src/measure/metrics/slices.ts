/** Cuts a trial into slices of time, and keeps what was sent, served and waited for in each. */

import { range, sumBy } from 'es-toolkit';
import type { RequestRecord } from '../../core/schema/record.ts';
import type { Slice } from '../../core/schema/run.ts';
import type { LoadSettings, Slo } from '../../core/schema/settings.ts';
import { levelAt, type TimedStage, timed } from '../../core/schema/stages.ts';
import { summarise } from '../../core/stats/distribution.ts';
import { hasLimit, meetsSlo, waitMs } from './request.ts';

const SLICES = 60;

/** A request counts as sent when it is due, and as served or failed when it ends. */
export interface Totals {
  fromMs: number;
  toMs: number;
  sent: number;
  ok: number;
  failed: number;
  metSlo: number;
  inputs: number;
  inputTokens: number;
  outputTokens: number;
  inFlightMs: number;
  ttftsMs: number[];
  e2esMs: number[];
}

export class Slices {
  readonly totals: Totals[];
  readonly #stages: TimedStage[] | undefined;
  readonly #slo: Slo | undefined;
  #generates = false;

  /** Slices end where stages do. Without stages, they cover `durationMs` from the trial's start. */
  constructor(
    { stages }: Pick<LoadSettings, 'stages'>,
    durationMs: number,
    slo?: Slo,
    slices = SLICES,
  ) {
    this.#stages = stages && timed(stages);
    this.#slo = slo;
    const spans = this.#stages ?? [{ startMs: 0, endMs: durationMs }];
    const widthMs = (spans.at(-1)?.endMs ?? 0) / slices;
    this.totals = spans.flatMap(({ startMs, endMs }) => {
      const count = Math.max(1, Math.round((endMs - startMs) / widthMs) || 1);
      const edgeMs = (at: number): number =>
        at === count ? endMs : startMs + ((endMs - startMs) * at) / count;
      return range(count).map((at) => emptyTotals(edgeMs(at), edgeMs(at + 1)));
    });
  }

  add(record: RequestRecord): void {
    const { status, due_ms, written_ms, e2e_ms, ttft_ms, tokens, gaps_us } = record;
    const endMs = written_ms + e2e_ms;
    this.#generates ||= !record.inputs;
    const due = this.totals[this.#indexAt(due_ms)];
    if (due) due.sent++;
    // A request that was cut off has waited at least this long, and leaving it out would hide an overload.
    if (due && status !== 'failed') due.e2esMs.push(waitMs(record) + e2e_ms);
    if (due && status !== 'failed' && !record.unstreamed)
      due.ttftsMs.push(waitMs(record) + (ttft_ms ?? e2e_ms));

    const [first, last] = [this.#indexAt(written_ms), this.#indexAt(endMs)];
    for (const slice of this.totals.slice(first, last + 1))
      slice.inFlightMs += Math.min(endMs, slice.toMs) - Math.max(written_ms, slice.fromMs);
    const ended = this.totals[last];
    if (status === 'failed') {
      if (ended) ended.failed++;
      return;
    }
    if (ended && status === 'ok') {
      ended.ok++;
      ended.inputs += record.inputs ?? 0;
      ended.inputTokens += tokens.input;
      if (this.#slo && hasLimit(record, this.#slo) && meetsSlo(record, this.#slo)) ended.metSlo++;
    }

    // How many tokens each event held is seldom known, so they are spread evenly.
    let [atMs, index] = [written_ms + (ttft_ms ?? e2e_ms), first];
    for (let event = 0; event <= gaps_us.length; atMs += (gaps_us[event++] ?? 0) / 1000) {
      while (atMs >= (this.totals[index]?.toMs ?? Number.POSITIVE_INFINITY)) index++;
      const slice = this.totals[index];
      if (slice) slice.outputTokens += tokens.output / (gaps_us.length + 1);
    }
  }

  /** `others` are the slices of further trials of the same load, which are averaged with these. */
  figures(others: Slices[] = []): Slice[] {
    const all = [this, ...others];
    return this.totals.map(({ fromMs, toMs }, index) => {
      const same = all.map(({ totals }) => totals[index] as Totals);
      const perSecond = (name: 'sent' | 'ok' | 'outputTokens' | 'inFlightMs'): number =>
        (1000 * sumBy(same, (totals) => totals[name])) / all.length / (toMs - fromMs) || 0;
      return {
        from_s: fromMs / 1000,
        to_s: toMs / 1000,
        load: this.#stages && levelAt(this.#stages, (fromMs + toMs) / 2),
        in_flight: perSecond('inFlightMs') / 1000,
        sent_per_s: perSecond('sent'),
        requests_per_s: perSecond('ok'),
        output_tokens_per_s: this.#generates ? perSecond('outputTokens') : undefined,
        failed: sumBy(same, ({ failed }) => failed),
        ttft_ms_p50: summarise(same.flatMap(({ ttftsMs }) => ttftsMs))?.p50,
        e2e_ms_p50: summarise(same.flatMap(({ e2esMs }) => e2esMs))?.p50,
      };
    });
  }

  /** A time past the last slice has the index after it. */
  #indexAt(atMs: number): number {
    const index = this.totals.findIndex(({ toMs }) => atMs < toMs);
    return index < 0 ? this.totals.length : index;
  }
}

function emptyTotals(fromMs: number, toMs: number): Totals {
  const counts = { sent: 0, ok: 0, failed: 0, metSlo: 0, inputs: 0 };
  const amounts = { inputTokens: 0, outputTokens: 0, inFlightMs: 0 };
  return { fromMs, toMs, ...counts, ...amounts, ttftsMs: [], e2esMs: [] };
}
