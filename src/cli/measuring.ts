/** What the commands that measure have in common: progress, interrupts, the report, the exit code. */
import { printable } from '../base/format.ts';
import { viewOf } from '../report/view.ts';
import type { Controls } from '../run/progress.ts';
import type { StoredRun } from '../store/read.ts';
import { catchInterrupts, exitCodeOf, Interruption } from './exit.ts';
import { openProgress } from './progress.ts';
import { print, printJson, screenOf } from './terminal.ts';

export interface OutputFlags {
  json?: boolean;
  strict?: boolean;
}

export async function measureAndReport(
  { json, strict = false }: OutputFlags,
  measure: (controls: Controls) => Promise<StoredRun>,
): Promise<number> {
  const signal = catchInterrupts();
  const progress = await openProgress();
  const controls = { signal, env: process.env, onProgress: progress.show };
  const { run, folder } = await measure(controls).finally(progress.close);

  if (json) {
    printJson(run);
  } else {
    // Loaded last: measuring text widths takes longer to import than all the rest.
    const { renderText } = await import('../report/text.ts');
    print(`\n${renderText(viewOf(run), screenOf(process.stdout))}\n`);
  }
  process.stderr.write(`Saved in ${printable(folder.path)}\n`);

  return signal.reason instanceof Interruption ? signal.reason.exitCode : exitCodeOf(run, strict);
}
