import type { FailOn } from '../core/schema/comparison.ts';
import type { Run } from '../core/schema/run.ts';
import { listFiles, saveRun } from '../core/store/inventory.ts';
import { type RunFolder, saveFile } from '../core/store/run-folder.ts';
import { conclude, verdictsOf } from '../judge/outcome.ts';
import { renderJunit } from './render/junit.ts';
import { renderMarkdown } from './render/markdown.ts';
import { DIGEST_FILE, saveDigest } from './site/digest.ts';
import { renderHtml } from './site/html.ts';
import { listed, Site } from './site/site.ts';
import { capacitiesOf } from './tables/capacity.ts';
import { kneesOf } from './tables/knees.ts';
import { reportOf } from './tables/view.ts';

/** Sets the outcome of a run that has ended, and saves the run with its reports. */
export async function saveReports(folder: RunFolder, run: Run, failOn?: FailOn[]): Promise<void> {
  Object.assign(run, conclude({ ...run, fail_on: failOn }));
  const capacity = capacitiesOf(run.cells);
  if (capacity.length > 0) run.capacity = capacity;
  const knees = kneesOf(run.cells);
  run.knees = knees.length > 0 ? knees : undefined;
  saveRun(folder, run);
  saveFile(folder, 'junit.xml', renderJunit(verdictsOf(run)));
  saveFile(folder, 'summary.md', renderMarkdown(reportOf([run])));
  const own = listed({ run, folder });
  saveDigest(folder, own.digest);
  saveFile(folder, 'report.html', await renderHtml(new Site({ runs: [own] })));
  listFiles(folder, ['junit.xml', 'summary.md', DIGEST_FILE, 'report.html']);
}
