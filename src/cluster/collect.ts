/** Jobs that are over → one run, with its gates and reports. */
import { printable } from '../base/format.ts';
import { Ledger } from '../run/ledger.ts';
import { Referee } from '../run/referee.ts';
import { concludeRun, notRun } from '../run/suite.ts';
import type { StoredRun } from '../store/read.ts';
import { repeatsOf } from '../suite/gates.ts';
import { type Dispatched, JOBS, type Job, readReceipt, selectAgain } from './manifest.ts';
import { type JobStatus, logEndOf } from './status.ts';

const LOG_LINES = 8;

export async function collect(
  { run, folder, manifest }: Dispatched,
  jobs: JobStatus[],
  { isInterrupted = false, warn }: { isInterrupted?: boolean; warn(message: string): void },
): Promise<StoredRun> {
  const { suite, servers } = await selectAgain(manifest, manifest.keys);
  const referee = await Referee.open(
    suite,
    manifest.options.baselines ?? manifest.options.out,
    warn,
  );
  const ledger = new Ledger(folder, run, suite.servers, { isSaved: false });
  await ledger.load();

  const byName = new Map(servers.map((server) => [server.name, server]));
  const receipts = jobs.map((_, index) => readReceipt(folder, manifest, index));
  for (const [index, { id, state, servers: names }] of jobs.entries()) {
    const own = names.flatMap((name) => byName.get(name) ?? []);
    const receipt = receipts[index];
    if (receipt) {
      for (const finding of receipt.findings) ledger.note(finding);
      ledger.fillIn(own, notRun(receipt.stop ?? 'its job left no result'));
      continue;
    }
    const log = printable(logEndOf(folder, manifest.jobs[index] as Job))
      .trim()
      .split('\n')
      .slice(-LOG_LINES)
      .join('\n');
    const message = `Its job${id ? ` ${id}` : ''} did not run to its end: ${state}. --resume submits it again.${log && ` The end of ${JOBS}/${id}.log:\n${log}`}`;
    ledger.fail(own, repeatsOf(suite.settings).min, {
      code: 'job-failed',
      severity: 'failed',
      message,
    });
  }

  // The machine that submits has measured nothing.
  run.provenance.host = receipts.find(Boolean)?.host ?? run.provenance.host;
  return concludeRun(ledger, referee, isInterrupted);
}
