import { bench as benchWith } from './run/bench.ts';
import type { Controls } from './run/progress.ts';
import { type BenchOptions, benchOptions } from './schema/options.ts';
import type { Run } from './schema/run.ts';
import { parseOptions } from './schema/validate.ts';

export { UsageError } from './base/errors.ts';
export type { BenchOptions } from './schema/options.ts';
export type { RequestRecord } from './schema/record.ts';
export type { Cell, Finding, Run, Trial } from './schema/run.ts';

export interface Control {
  /** Aborting ends the run early. What was measured is stored and returned. */
  signal?: AbortSignal;
}

function controlsFor({ signal = new AbortController().signal }: Control): Controls {
  return { signal, env: process.env, onProgress: () => {} };
}

/**
 * Measures a running server, stores the run, and returns what `tokendyno bench --json` prints.
 * Rejects with a `UsageError` if the options, the URL, the model or the key are wrong.
 */
export async function bench(options: BenchOptions, control: Control = {}): Promise<Run> {
  const { run } = await benchWith(parseOptions(benchOptions, options), controlsFor(control));
  return run;
}
