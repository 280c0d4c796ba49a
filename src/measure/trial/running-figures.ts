import type { TrialProgress } from '../../core/schema/events.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import type { LoadSettings } from '../../core/schema/settings.ts';
import { tpotMs } from '../metrics/request.ts';

/** Keeps rough means for the progress line, which are cheap to update. */
export class RunningFigures {
  #finished = 0;
  #failed = 0;
  #outputTokens = 0;
  #lastEndMs = 0;
  readonly #ttft = { sum: 0, n: 0 };
  readonly #tpot = { sum: 0, n: 0 };

  add(record: RequestRecord): void {
    this.#finished++;
    if (record.status === 'failed') this.#failed++;
    if (record.status !== 'ok') return;

    this.#outputTokens += record.tokens.output;
    this.#lastEndMs = Math.max(this.#lastEndMs, record.written_ms + record.e2e_ms);
    for (const [mean, value] of [
      [this.#ttft, record.ttft_ms],
      [this.#tpot, tpotMs(record)],
    ] as const) {
      mean.sum += value ?? 0;
      mean.n += value === undefined ? 0 : 1;
    }
  }

  read(
    load: LoadSettings,
    elapsedMs: number,
  ): Omit<TrialProgress, 'kind' | 'cell' | 'phase' | 'inFlight'> {
    const ratio = (amount: number, of = 0): number | undefined => (of ? amount / of : undefined);
    const shares = [ratio(this.#finished, load.requests), ratio(elapsedMs, load.duration_ms)];
    return {
      share: Math.min(1, Math.max(...shares.map((share) => share ?? 0))),
      finished: this.#finished,
      failed: this.#failed,
      elapsedMs,
      outputTokensPerS: ratio(1000 * this.#outputTokens, this.#lastEndMs) || undefined,
      meanTtftMs: ratio(this.#ttft.sum, this.#ttft.n),
      meanTpotMs: ratio(this.#tpot.sum, this.#tpot.n),
    };
  }
}
