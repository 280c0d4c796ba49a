/** The work that `bench` would send, worked out without a server. */
import { UsageError } from '../base/errors.ts';
import { dueTimesMs } from '../load/schedule.ts';
import type { ParsedBenchOptions } from '../schema/options.ts';
import { resolveSettings } from '../schema/resolve.ts';
import { parseScenario } from '../schema/scenario.ts';
import type { CellSettings, Load } from '../schema/settings.ts';
import { lengthsOf } from '../workload/lengths.ts';

interface Work {
  requests: number;
  tokens: { input: number; output: number };
  /** From the first arrival to the last, in an open loop. */
  span_s?: number;
}

/** Totals over all cells, without warm-up. */
export interface DryRun extends Work {
  cells: (Work & { workload: string; load: Load })[];
}

const MAX_REQUESTS_DRAWN = 10_000_000;

export function dryRun(options: ParsedBenchOptions): DryRun {
  const cells = resolveSettings(options.scenario, options, options).map((settings) => ({
    workload: settings.scenario,
    load: { concurrency: settings.load.concurrency, rate: settings.load.rate },
    ...drawWork(settings),
  }));

  const total = (amountOf: (work: Work) => number): number =>
    cells.reduce((sum, cell) => sum + amountOf(cell), 0);
  return {
    requests: total((work) => work.requests),
    tokens: {
      input: total((work) => work.tokens.input),
      output: total((work) => work.tokens.output),
    },
    span_s: options.rate && total((work) => work.span_s ?? 0),
    cells,
  };
}

function drawWork({ scenario, seed, load }: CellSettings): Work {
  if (load.rate === undefined && load.requests === undefined) {
    throw new UsageError(
      'how many requests a closed loop sends in a given time depends on the server. For a dry run, add --requests.',
    );
  }

  const nextLengths = lengthsOf(parseScenario(scenario), seed);
  const work: Work = { requests: 0, tokens: { input: 0, output: 0 } };
  for (const dueMs of dueTimesMs(load, seed)) {
    if (++work.requests > MAX_REQUESTS_DRAWN) {
      throw new UsageError(`a dry run draws at most ${MAX_REQUESTS_DRAWN} requests for a load.`);
    }
    const { inputTokens, outputTokens } = nextLengths();
    work.tokens.input += inputTokens;
    work.tokens.output += outputTokens;
    if (dueMs !== undefined) work.span_s = dueMs / 1000;
  }
  return work;
}
