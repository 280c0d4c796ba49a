/** Turns the results that a launcher leaves into attempts at its cells. */

import { minBy, omit } from 'es-toolkit';
import { type Cell, isUntrusted, type Verdict } from '../../core/schema/run.ts';
import type { PlannedLauncher } from '../../core/schema/run-plan.ts';
import type { Attempt } from '../../core/store/attempts.ts';
import type { RunContext } from '../context.ts';
import { launch } from './launcher.ts';

/** Where several files tell of one cell, a file without an audit must not hide another's findings. */
const GRAVEST_FIRST: Verdict[] = ['failed', 'invalid', 'skipped', 'suspect', 'valid', 'unaudited'];

/** Resolves to an attempt for each of its cells, or to none if the run was interrupted. */
export async function attemptLauncher(
  launcher: PlannedLauncher,
  round: number,
  folder: string,
  context: RunContext,
): Promise<Attempt[]> {
  const launched = await launch(launcher, folder, context);
  if (!launched) return [];
  const { resultName, results, error } = launched;
  const found = results.flatMap(({ file, run }) => run.cells.map((cell) => asImported(cell, file)));

  return launcher.cells.map((cell): Attempt => {
    const { concurrency } = cell.load;
    const imported = minBy(
      found.filter(({ load }) => (load.concurrency ?? concurrency) === concurrency),
      ({ verdict }) => GRAVEST_FIRST.indexOf(verdict),
    );
    // Our own commands exit with an error after an untrusted result, whose findings say more than the exit code.
    if (imported && (!error || isUntrusted(imported)))
      return { cell, round, isWhole: !['failed', 'skipped'].includes(imported.verdict), imported };
    const message =
      error?.message ?? `The launcher left no ${resultName}*.json for this concurrency.`;
    const failure = { code: 'launcher-failed', severity: 'failed', message } as const;
    return { cell, round, isWhole: false, failure };
  });
}

/** A run of our own keeps its figures, findings and marks. Its trials name records in another store, so they go. */
function asImported(cell: Cell, file: string): Cell {
  const [trial] = cell.trials;
  const origin = cell.imported ?? {
    tool: 'tokendyno',
    definitions: 'tokendyno',
    file,
    model: trial?.engine.model,
    lacks_counts: false,
  };
  return {
    ...omit(cell, ['settings', 'variables', 'overrides', 'revision']),
    imported: { ...origin, forced: trial?.engine.ignore_eos ?? true, names_server: true },
    trials: [],
  };
}
