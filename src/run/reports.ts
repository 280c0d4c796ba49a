import { saveDigest } from '../report/digest.ts';
import { renderHtml } from '../report/html.ts';
import { renderJunit } from '../report/junit.ts';
import { renderMarkdown } from '../report/markdown.ts';
import { listed, Site } from '../report/site.ts';
import { verdictsOf } from '../report/verdicts.ts';
import { reportOf } from '../report/view.ts';
import type { Run } from '../schema/run.ts';
import { type RunFolder, saveFile, saveRun } from '../store/run-folder.ts';

/** For a run that has ended. */
export async function saveReports(folder: RunFolder, run: Run): Promise<void> {
  saveRun(folder, run);
  saveFile(folder, 'junit.xml', renderJunit(verdictsOf(run)));
  saveFile(folder, 'summary.md', renderMarkdown(reportOf([run])));
  const own = listed({ run, folder });
  saveDigest(folder, own.digest);
  saveFile(folder, 'report.html', await renderHtml(new Site({ runs: [own] })));
}
