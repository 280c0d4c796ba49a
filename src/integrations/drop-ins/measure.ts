/**
 * Measures one load with `bench`, for a command that writes another tool's files from the records.
 */

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { OPENAI_KEY_VARIABLE } from '../../core/base/secrets.ts';
import type { Environment } from '../../core/base/variables.ts';
import { parseOptions, type Written } from '../../core/options/option.ts';
import { type SharedAt, sharedAt } from '../../core/options/shared.ts';
import type { Controls } from '../../core/schema/events.ts';
import type { RequestRecord } from '../../core/schema/record.ts';
import type { Cell } from '../../core/schema/run.ts';
import { quantileOf } from '../../core/stats/distribution.ts';
import { meanOf, varianceOf } from '../../core/stats/moments.ts';
import { readRecords } from '../../core/store/read.ts';
import { type BenchSettings, bench } from '../../run/bench.ts';
import { withRunContext } from '../../run/context.ts';

export type BenchOptions = Written<SharedAt<'bench'>>;

export interface Measured {
  cell: Cell;
  /** The records are in the order in which their requests were drawn. */
  records: RequestRecord[];
}

/** The tools that the drop-ins replace send OpenAI's key to any server, and scripts rely on that. */
export function keyVariableIn(env: Environment): string | undefined {
  return env[OPENAI_KEY_VARIABLE]?.trim() ? OPENAI_KEY_VARIABLE : undefined;
}

/** The other tools keep no store, so the run is kept only if `options.out` names one. */
export async function measure(
  options: BenchOptions,
  controls: Controls,
  internal: Pick<BenchSettings, 'rowLimits' | 'counters'> = {},
): Promise<Measured> {
  const scratch = mkdtempSync(join(tmpdir(), 'tokendyno-compat-'));
  try {
    const parsed = parseOptions(sharedAt('bench'), {
      ...options,
      // The other tools send a warm-up only when they are told to.
      warmup: options.warmup ?? 0,
      apiKeyEnv: keyVariableIn(controls.env),
      out: options.out ?? scratch,
    });
    const { run, folder } = await withRunContext(controls, (context) =>
      bench({ ...parsed, ...internal }, context),
    );
    const cell = run.cells[0] as Cell;
    const records: RequestRecord[] = [];
    for (const trial of cell.trials) {
      for await (const record of readRecords(folder, trial.records)) records.push(record);
    }
    return { cell, records: records.sort((a, b) => a.conversation - b.conversation) };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

export interface Statistics {
  mean: number;
  /** This is the population's standard deviation, as in NumPy. */
  deviation: number;
  percentile(percent: number): number;
}

export function statisticsOf(values: number[]): Statistics | undefined {
  if (values.length === 0) return undefined;
  const sorted = Float64Array.from(values).sort();
  return {
    mean: meanOf(values),
    deviation: Math.sqrt(varianceOf(values) * (1 - 1 / values.length)) || 0,
    percentile: (percent) =>
      quantileOf(percent / 100, sorted.length, (rank) => sorted[rank] as number),
  };
}

/** Returns the local time without its zone, as Python's `isoformat` does. */
export function localTimeOf(date: Date): string {
  return new Date(date.getTime() - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, -1);
}

/** Returns a stamp like `20261225-091500`, in local time. */
export function stampOf(date: Date): string {
  return localTimeOf(date)
    .replace(/[-:]|\..*/g, '')
    .replace('T', '-');
}
