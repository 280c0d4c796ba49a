/** Runs a launcher, which is another program that measures or checks a server, and imports its result files. */

import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ServerError, UsageError } from '../../core/base/errors.ts';
import { literal } from '../../core/base/variables.ts';
import { watchOf } from '../../core/schema/events.ts';
import type { Run } from '../../core/schema/run.ts';
import type { PlannedLauncher } from '../../core/schema/run-plan.ts';
import { saveFile } from '../../core/store/run-folder.ts';
import { runTask } from '../../measure/server/task.ts';
import type { RunContext } from '../context.ts';

export interface Launched {
  /** The names of the result files start with this. */
  resultName: string;
  results: { file: string; run: Run }[];
  /** The first thing that went wrong. A launcher that failed may still have left results that say why. */
  error?: ServerError | UsageError;
}

/** Resolves to nothing if the run was interrupted. */
export async function launch(
  { task, result, loadVariables = [], cells }: PlannedLauncher,
  folder: string,
  context: RunContext,
): Promise<Launched | undefined> {
  // The name is new each time, so that no file of an earlier try is taken for this one's result.
  const resultName = `${result.prefix}_${randomBytes(4).toString('hex')}`;
  const launched: Launched = { resultName, results: [] };
  const keep = (error: unknown): void => {
    if (context.signal.aborted) return;
    if (!(error instanceof ServerError || error instanceof UsageError)) throw error;
    launched.error ??= error;
  };

  const processes = context.processesIn(folder);
  const loads = cells.map(({ load }) => load.concurrency).join(' ');
  const env = {
    ...task.env,
    ...Object.fromEntries(loadVariables.map((name) => [name, loads])),
    [result.variable]: literal(resultName),
  };
  const watch = watchOf({ activity: 'launching', server: task.title }, context);
  await runTask({ ...task, env }, processes, watch).catch(keep);

  for (const file of readdirSync(folder)) {
    if (!file.startsWith(resultName) || !file.endsWith('.json')) continue;
    const text = context.secrets.hide(readFileSync(join(folder, file), 'utf8'));
    saveFile(processes.logs, `launcher/${file}`, text);
    rmSync(join(folder, file));
    try {
      const runs = await context.importResults(join(processes.logs.path, 'launcher', file));
      launched.results.push(...runs.map((run) => ({ file, run })));
    } catch (error) {
      keep(error);
    }
  }
  return context.signal.aborted ? undefined : launched;
}
