/** Helpers that the steps of a GitHub workflow share. */

import { appendFileSync, existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { attempt, uniq } from 'es-toolkit';
import { globSync } from 'tinyglobby';
import { type JsonObject, parseObject } from '../core/base/json.ts';
import { readTextFile } from '../core/base/text-file.ts';
import { OUTPUT } from '../core/options/running.ts';
import { workflowJobOf } from '../core/schema/workflow-job.ts';
import { saveFailure } from '../core/store/failures.ts';
import { INVENTORY } from '../core/store/inventory.ts';
import { DamagedRun, type StoredRun, tryRun } from '../core/store/read.ts';
import { RUN_FILE } from '../core/store/run-folder.ts';
import { fitted, type Posted } from '../integrations/github/report.ts';
import { EXIT, Interruption } from './exit.ts';
import { describeError } from './report-error.ts';
import { printJson, warn } from './terminal.ts';

const MAX_SUMMARY_BYTES = 2 ** 20;

/** Prints the values, and makes each an output of the step. */
export function printOutputs(values: object): number {
  const { GITHUB_OUTPUT } = process.env;
  // Only JSON or plain words get here, so no value can hold a line break.
  const lines = Object.entries(values).map(
    ([name, value]) => `${name}=${typeof value === 'string' ? value : JSON.stringify(value)}\n`,
  );
  if (GITHUB_OUTPUT) appendFileSync(GITHUB_OUTPUT, lines.join(''));
  printJson(values);
  return EXIT.ok;
}

/** Writes the step summary, and returns the exit code. */
export function showPosted({ summary, page, refusals }: Posted): number {
  writeStepSummary(page);
  for (const refusal of refusals) warn(refusal);
  printOutputs({ conclusion: summary.conclusion });
  return summary.exitCode;
}

export function writeStepSummary(markdown: string): void {
  const { GITHUB_STEP_SUMMARY } = process.env;
  if (GITHUB_STEP_SUMMARY) appendFileSync(GITHUB_STEP_SUMMARY, fitted(markdown, MAX_SUMMARY_BYTES));
}

/** Gives the payload of the event that started the workflow, if there is one. */
export function readEvent(): JsonObject | undefined {
  const { GITHUB_EVENT_PATH: path } = process.env;
  return path && existsSync(path) ? parseObject(readTextFile(path, 25)) : undefined;
}

/** A store that cannot be written is passed over, so that the command's own error is the one that is shown. */
export function leaveFailure(error: unknown, args: string[], store = OUTPUT.out.default): void {
  const [workflow, message] = [workflowJobOf(process.env), describeError(error, args)];
  if (workflow && message && !(error instanceof Interruption))
    attempt(() => saveFailure(store, { workflow, message }));
}

/**
 * Finds runs at any depth, since downloaded artifacts may nest them. A damaged run gets a finding that says
 * so, and counts as missing only if nothing is known of it.
 */
export function runsUnder(folder: string): StoredRun[] {
  const files = existsSync(folder)
    ? globSync(`**/{${RUN_FILE},${INVENTORY}}`, { cwd: folder, absolute: true }).sort()
    : [];
  return uniq(files.map((file) => dirname(file))).flatMap((path) => {
    const stored = tryRun(path);
    if (!(stored instanceof DamagedRun)) return stored;
    const { message, outline } = stored;
    warn(message);
    if (!outline) return [];
    const finding = { code: 'damaged-file', severity: 'invalid', message } as const;
    const findings = [finding, ...(outline.findings ?? [])];
    return { run: { ...outline, findings }, folder: stored.folder };
  });
}
