/** Has a launcher run an eval, and judges the results that it leaves. */

import { copyFileSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { minBy } from 'es-toolkit';
import { type CheckResult, checkIdentityOf, type EvalResult } from '../../core/schema/checks.ts';
import type { LaunchedEval, PlannedLauncher } from '../../core/schema/run-plan.ts';
import {
  blankSecrets,
  describeCrash,
  type Evaluation,
  failure,
  judgeResults,
} from '../../judge/evals/evaluate.ts';
import { GRAVEST_FIRST } from '../../judge/outcome.ts';
import type { ProcessContext } from '../../measure/server/child.ts';
import { LaunchError } from '../../measure/server/failure.ts';
import type { RunContext } from '../context.ts';
import { launch } from './launcher.ts';

const HARNESS_RESULT = /^results.*\.json$/;

/** Resolves to nothing if the run was interrupted. */
export async function evaluateByLauncher(
  launcher: PlannedLauncher,
  check: LaunchedEval,
  folder: string,
  context: RunContext,
): Promise<EvalResult | undefined> {
  // The harness's files have no name of our choosing, so one that an earlier job left is told by its time.
  const before = harnessResultsIn(folder);
  const launched = await launch(launcher, folder, context);
  if (!launched) return undefined;
  const fresh = [...harnessResultsIn(folder)].flatMap(([name, changedMs]) =>
    before.get(name) === changedMs ? [] : name,
  );

  const { error, results, resultName } = launched;
  const own = results.flatMap(({ run }) => run.checks ?? []);
  const parts: Evaluation[] = [
    ...own.map(evaluationOf),
    ...(fresh.length > 0
      ? [await judgeFiles(fresh, check, folder, context.processesIn(folder))]
      : []),
  ];
  // A launcher exits with an error after a failed check, whose own message says more.
  if (error && parts.every(({ outcome }) => outcome === 'passed'))
    parts.push(failure(error instanceof LaunchError ? describeCrash(error) : error.message));
  if (parts.length === 0)
    parts.push(
      failure(
        `The launcher left neither results*.json nor a run with checks in ${resultName}.json. With EVAL_ONLY=true it must run the eval.`,
      ),
    );

  const { outcome } = minBy(parts, (part) => GRAVEST_FIRST.indexOf(part.outcome)) as Evaluation;
  const failed = own.filter(({ kind, outcome }) => kind !== 'eval' && outcome === 'failed');
  return {
    ...checkIdentityOf(check),
    kind: 'eval',
    outcome,
    message: parts.flatMap((part) => (part.outcome === outcome ? part.message : [])).join(' '),
    scores: parts.flatMap(({ scores }) => scores),
    failed_checks: failed.length > 0 ? failed.map(({ name }) => name) : undefined,
  };
}

function harnessResultsIn(folder: string): Map<string, number> {
  return new Map(
    readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isFile() && HARNESS_RESULT.test(entry.name))
      .map(({ name }) => [name, statSync(join(folder, name)).ctimeMs]),
  );
}

/** A suite that the launcher ran has judged its own checks. */
function evaluationOf(result: CheckResult): Evaluation {
  const { outcome, message } = result;
  return { outcome, message, scores: result.kind === 'eval' ? result.scores : [] };
}

/** The files are moved into the run. */
async function judgeFiles(
  names: string[],
  { thresholds, batch = [] }: LaunchedEval,
  folder: string,
  processes: ProcessContext,
): Promise<Evaluation> {
  mkdirSync(join(processes.logs.path, 'evals'), { recursive: true });
  const kept = resolve(mkdtempSync(join(processes.logs.path, 'evals', 'launcher-')));
  for (const name of names) {
    copyFileSync(join(folder, name), join(kept, name));
    rmSync(join(folder, name));
  }
  const judged = await judgeResults(kept, thresholds, processes).finally(() =>
    blankSecrets(kept, processes.secrets.echoes),
  );
  const missing = batch.filter((conc) => !names.some((name) => name.endsWith(`_conc${conc}.json`)));
  return missing.length > 0
    ? failure(`There is no result for the concurrency ${missing.join(', ')}.`)
    : judged;
}
