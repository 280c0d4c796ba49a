/** Handles progress, interrupts, the report and the exit code for the commands that measure. */

import { once } from 'es-toolkit';
import { KnownSecrets } from '../core/base/known-secrets.ts';
import { printable } from '../core/format/text.ts';
import type { RunEvent } from '../core/schema/events.ts';
import type { StoredRun } from '../core/store/read.ts';
import { importResults } from '../integrations/importers/on-demand.ts';
import { type RunContext, withRunContext } from '../run/context.ts';
import { catchInterrupts, type Interruption } from './exit.ts';
import { openProgress } from './progress.ts';
import { hideInErrors } from './report-error.ts';
import { tuneRuntime } from './runtime.ts';
import { announce, print, printJson, printSections } from './terminal.ts';

interface Showing {
  showsBar?: boolean;
  /**
   * The work begins by reading and expanding a suite, which blocks the event loop for as long as the
   * suite is large. Until it starts or stores something, a signal is left to end the process.
   */
  plansFirst?: boolean;
  typed?: string[];
}

/** Shows the work's events, and lets Ctrl-C abort it. */
export async function withProgress<Result>(
  work: (context: RunContext) => Promise<Result>,
  { showsBar = true, plansFirst = false, typed }: Showing = {},
): Promise<{ result: Result; interruption?: Interruption }> {
  tuneRuntime();
  const interrupts = new AbortController();
  const { signal } = interrupts;
  const beforeEffects = once(() => void catchInterrupts(interrupts));
  if (!plansFirst) beforeEffects();
  const progress = await openProgress();
  const emit = (event: RunEvent): void => {
    if (showsBar || event.kind !== 'trial-progress') progress.show(event);
  };
  const secrets = hideInErrors(new KnownSecrets(process.env));
  const result = await withRunContext(
    { signal, env: process.env, secrets, emit, importResults, beforeEffects, typed },
    work,
  ).finally(progress.close);
  return { result, interruption: signal.reason };
}

/**
 * Shows no events and catches no interrupt. This is for a command that starts nothing, and so has
 * nothing to save.
 */
export function quietly<Result>(work: (context: RunContext) => Promise<Result>): Promise<Result> {
  const secrets = hideInErrors(new KnownSecrets(process.env));
  return withRunContext(
    {
      signal: new AbortController().signal,
      env: process.env,
      secrets,
      emit: () => {},
      importResults,
    },
    work,
  );
}

export async function measureAndReport(
  flags: { json?: boolean } & Showing,
  measure: (context: RunContext) => Promise<StoredRun>,
): Promise<number> {
  const { plansFirst, typed } = flags;
  const { result, interruption } = await withProgress(measure, { plansFirst, typed });
  const { run, folder } = result;
  if (flags.json) {
    printJson(run);
  } else {
    const { viewOf } = await import('../report/tables/view.ts');
    const { capacitySections } = await import('../report/tables/capacity.ts');
    print('');
    await printSections([...capacitySections(run.cells), ...viewOf(run)]);
    print('');
  }
  process.stderr.write(`Saved in ${printable(folder.path)}, with report.html\n`);

  const exitCode = await announce(run, folder.path);
  return interruption?.exitCode ?? exitCode;
}
