import { renderJunit } from '../report/junit.ts';
import { renderMarkdown } from '../report/markdown.ts';
import { verdictsOf } from '../report/verdicts.ts';
import { viewOf } from '../report/view.ts';
import type { Run } from '../schema/run.ts';
import { type RunFolder, saveFile, saveRun } from '../store/run-folder.ts';

/** For a run that has ended. */
export function saveReports(folder: RunFolder, run: Run): void {
  saveRun(folder, run);
  saveFile(folder, 'junit.xml', renderJunit(verdictsOf(run)));
  saveFile(folder, 'summary.md', renderMarkdown(viewOf(run)));
}
