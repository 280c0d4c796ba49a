/** What a suite's run has come to so far, kept saved. */
import { now } from '../base/clock.ts';
import { splitSecrets } from '../base/secrets.ts';
import { unmeasured } from '../metrics/assessment.ts';
import { poolRounds } from '../metrics/pool.ts';
import { Samples } from '../metrics/samples.ts';
import {
  type Cell,
  type Finding,
  identityOf,
  type Measurement,
  type Run,
  type Trial,
} from '../schema/run.ts';
import { type Attempt, keyOf, readAttempts, saveAttempt } from '../store/attempts.ts';
import { readRecords } from '../store/read.ts';
import { type RunFolder, saveRun } from '../store/run-folder.ts';
import type { PlannedCell, PlannedServer } from '../suite/cells.ts';

interface Entry {
  server: PlannedServer;
  planned: PlannedCell;
  attempts: Map<number, Attempt>;
  cell?: Cell;
}

/** Writing `run.json` takes at most this share of the time, however many cells it holds. */
const MAX_SAVING_SHARE = 0.05;
const NEGLIGIBLE_SAVE_MS = 250;

export class Ledger {
  readonly folder: RunFolder;
  readonly run: Run;
  readonly #entries = new Map<string, Entry>();
  #nextSaveAt = 0;

  /** `servers` are all that the run may hold, in the order of its report. */
  constructor(folder: RunFolder, run: Run, servers: PlannedServer[]) {
    this.folder = folder;
    this.run = run;
    for (const server of servers) {
      for (const planned of server.cells) {
        this.#entries.set(keyOf(planned), { server, planned, attempts: new Map() });
      }
    }
  }

  /** Takes in what the folder already holds. */
  async load(): Promise<void> {
    for (const attempt of readAttempts(this.folder)) {
      this.#entries.get(keyOf(attempt.cell))?.attempts.set(attempt.round, attempt);
    }
    for (const entry of this.#entries.values()) await this.#pool(entry);
    this.save();
  }

  isDone(cell: PlannedCell, round: number): boolean {
    return this.#entries.get(keyOf(cell))?.attempts.get(round)?.isWhole ?? false;
  }

  async record(attempt: Attempt): Promise<void> {
    saveAttempt(this.folder, attempt);
    const entry = this.#entries.get(keyOf(attempt.cell)) as Entry;
    entry.attempts.set(attempt.round, attempt);
    await this.#pool(entry);
    if (now() >= this.#nextSaveAt) this.save();
  }

  note(finding: Finding): void {
    this.run.findings = [...(this.run.findings ?? []), finding];
  }

  /** Gives a row to each of these cells that has none. */
  fillIn(cells: PlannedCell[], finding: Finding): void {
    for (const cell of cells) {
      const entry = this.#entries.get(keyOf(cell)) as Entry;
      entry.cell ??= cellOf(entry, unmeasured(finding), []);
    }
  }

  /** Brings `run` up to date. */
  gather(): Run {
    const { run } = this;
    const entries = [...this.#entries.values()].filter((entry) => entry.cell);
    run.cells = entries.map((entry) => entry.cell as Cell);
    const servers = { ...run.provenance.servers };
    for (const { server, cell } of entries) {
      const version = cell?.trials[0]?.launch?.version ?? servers[server.name]?.version;
      servers[server.name] = { ...server.recipe, version };
    }
    run.provenance.servers = servers;
    return run;
  }

  save(): void {
    const startedAt = now();
    saveRun(this.folder, this.gather());
    const costMs = now() - startedAt;
    this.#nextSaveAt = costMs < NEGLIGIBLE_SAVE_MS ? 0 : now() + costMs / MAX_SAVING_SHARE;
  }

  async #pool(entry: Entry): Promise<void> {
    const [first, ...later] = [...entry.attempts.values()].sort((a, b) => a.round - b.round);
    if (!first) return;

    // Read again, since the samples of every cell together might not fit in memory.
    const { settings } = entry.planned;
    const measurement = await poolRounds(
      [first, ...later],
      settings,
      async ({ records, requests }) => {
        const samples = new Samples(settings.slo);
        samples.requests.unsent = requests.unsent;
        for await (const record of readRecords(this.folder, records)) samples.add(record);
        return samples;
      },
    );
    entry.cell = cellOf(
      entry,
      measurement,
      [first, ...later].flatMap(({ trial }) => trial ?? []),
    );
  }
}

function cellOf({ server, planned }: Entry, measurement: Measurement, trials: Trial[]): Cell {
  return {
    ...identityOf(planned),
    ...measurement,
    simulated: trials.some((trial) => trial.engine.simulated),
    labels: server.labels,
    variables: splitSecrets(server.variables).visible,
    settings: splitSecrets(planned.settings).visible,
    trials,
  };
}
