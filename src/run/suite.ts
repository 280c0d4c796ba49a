/** Runs a suite: its passes in order, each saved as it goes, and nothing left running. */

import { Memo } from '../base/collections.ts';
import { StoreError } from '../base/errors.ts';
import { Threads } from '../load/threads.ts';
import { unmeasured } from '../metrics/assessment.ts';
import { renderMarkdown } from '../report/markdown.ts';
import { viewOf } from '../report/view.ts';
import { type Finding, isUntrusted } from '../schema/run.ts';
import type { ParsedRunOptions } from '../schema/suite-options.ts';
import { runTask } from '../server/task.ts';
import { Warden } from '../server/warden.ts';
import { newRun } from '../store/new-run.ts';
import { asStored, type StoredRun } from '../store/read.ts';
import { saveFile } from '../store/run-folder.ts';
import { type Pass, passesOf, roundsUpTo } from '../suite/passes.ts';
import type { Suite } from '../suite/read.ts';
import { DEFAULT_GRACE_MS, DEFAULT_SETUP_MS } from '../suite/server-spec.ts';
import { attemptTrial } from './attempt.ts';
import { Ledger } from './ledger.ts';
import { lockRun } from './lock.ts';
import { type Selection, selectCells } from './plan.ts';
import { preflight } from './preflight.ts';
import type { Controls } from './progress.ts';
import { describeSuite, gatherProvenance } from './provenance.ts';
import { resumeRun } from './resume.ts';
import { Station, type Workshop, watchOf } from './station.ts';

export async function runSuite(
  file: string,
  options: ParsedRunOptions,
  controls: Controls,
): Promise<StoredRun> {
  const selection = await selectCells(file, options);
  preflight(selection, controls.env);
  const { suite } = selection;
  const { run, folder } = await openRun(suite, options, controls);

  const warden = new Warden();
  let unlock = (): void => {};
  try {
    unlock = await lockRun(folder, warden.pid, controls);
    const ledger = new Ledger(folder, run, suite.servers);
    await ledger.load();

    const workshop = openWorkshop(suite, ledger, warden, controls);
    const reason = await new Conductor(selection, options, ledger, workshop).conduct();
    const notRun: Finding = {
      code: 'not-run',
      severity: 'skipped',
      message: `It was not run, because ${reason}.`,
    };
    ledger.fillIn(
      selection.servers.flatMap(({ cells }) => cells),
      notRun,
    );
    run.status = controls.signal.aborted ? 'interrupted' : 'complete';
    ledger.save();
    saveFile(folder, 'summary.md', renderMarkdown(viewOf(run)));
    return { run: asStored(run), folder };
  } catch (error) {
    if (error instanceof StoreError)
      error.message += ` To go on from there, add --resume ${folder.id}.`;
    throw error;
  } finally {
    await warden.close();
    unlock();
  }
}

async function openRun(
  suite: Suite,
  options: ParsedRunOptions,
  controls: Controls,
): Promise<StoredRun> {
  const { out, resume } = options;
  const provenance = {
    ...(await gatherProvenance(suite.folder)),
    suite: await describeSuite(suite.file, options),
  };
  if (!resume) return newRun(out, provenance);

  const cells = suite.servers.flatMap((server) => server.cells);
  const tell = (message: string): void => controls.onProgress({ kind: 'notice', message });
  return resumeRun(out, resume === true ? undefined : resume, { provenance, cells }, tell);
}

function openWorkshop(
  { folder, settings }: Suite,
  ledger: Ledger,
  warden: Warden,
  controls: Controls,
): Workshop {
  const site = { folder, env: controls.env, logs: ledger.folder, warden };
  const {
    setup: command,
    model,
    setupTimeout = DEFAULT_SETUP_MS,
    grace = DEFAULT_GRACE_MS,
  } = settings;
  const env = { ...settings.env, ...(model !== undefined && { MODEL: model }) };
  const task = { kind: 'setup', title: 'setup', env, graceMs: grace, timeoutMs: setupTimeout };

  let setUp: Promise<unknown> | undefined;
  return {
    site,
    controls,
    tokenizers: new Memo(),
    note: (finding) => ledger.note(finding),
    async setUp() {
      if (command) setUp ??= runTask({ ...task, command }, site, watchOf('Setting up', controls));
      await setUp;
    },
  };
}

class Conductor {
  readonly #selection: Selection;
  readonly #options: ParsedRunOptions;
  readonly #ledger: Ledger;
  readonly #workshop: Workshop;
  readonly #stations = new Memo<Station>();
  readonly #threads = new Threads();
  #attempts = 0;

  constructor(selection: Selection, options: ParsedRunOptions, ledger: Ledger, workshop: Workshop) {
    this.#selection = selection;
    this.#options = options;
    this.#ledger = ledger;
    this.#workshop = workshop;
  }

  /** Resolves to why it stopped early, if it did. */
  async conduct(): Promise<string | undefined> {
    const { suite, servers } = this.#selection;
    const { repeats = 1, order } = suite.settings;
    try {
      for (const pass of passesOf(servers, roundsUpTo(repeats), order)) {
        const station = this.#stations.get(
          pass.server.name,
          () => new Station(pass.server.spec, this.#workshop),
        );
        const reason = await this.#runPass(pass, station).finally(() => station.endPass());
        if (reason) return reason;
      }
      return undefined;
    } finally {
      await this.#threads.close();
    }
  }

  async #runPass({ server, trials }: Pass, station: Station): Promise<string | undefined> {
    const { signal, onProgress } = this.#workshop.controls;
    const { settings } = this.#selection.suite;
    const { failFast = settings.failFast, canary = settings.canary } = this.#options;
    const bench = {
      folder: this.#ledger.folder,
      threads: this.#threads,
      threadCount: settings.threads,
      signal,
    };

    for (const planned of trials.filter(({ cell, round }) => !this.#ledger.isDone(cell, round))) {
      const attempt = signal.aborted
        ? undefined
        : await attemptTrial(planned, server, station, bench);
      if (attempt) await this.#ledger.record(attempt);
      if (!attempt || signal.aborted) return 'the run was interrupted';

      const measurement = attempt.trial ?? unmeasured(attempt.failure as Finding);
      const round = (settings.repeats ?? 1) > 1 ? attempt.round : undefined;
      onProgress({ kind: 'measured', cell: attempt.cell, round, measurement });
      const isCanary = canary && ++this.#attempts === 1;
      if (isUntrusted(measurement) && (failFast || isCanary)) {
        return isCanary ? 'the canary failed' : 'a cell failed, and fail-fast is on';
      }
    }
    return undefined;
  }
}
