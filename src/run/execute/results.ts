/** Turns a run's attempts into its cells and checks, whether the run is local, resumed, merged or from a cluster. */

import { once, sumBy, uniqBy } from 'es-toolkit';
import type { KnownSecrets } from '../../core/base/known-secrets.ts';
import { type CheckIdentity, type CheckResult, isJudged } from '../../core/schema/checks.ts';
import type { Clock } from '../../core/schema/record.ts';
import type { Cell, CellIdentity, Finding, Run } from '../../core/schema/run.ts';
import {
  type LaunchedEval,
  type PlannedCheck,
  type PlannedServer,
  type RunPlan,
  recipesOf,
} from '../../core/schema/run-plan.ts';
import {
  type Attempt,
  checkKeyOf,
  keyOf,
  readWork,
  saveAttempt,
  saveCheck,
} from '../../core/store/attempts.ts';
import { saveRun } from '../../core/store/inventory.ts';
import { type Progress, saveProgress } from '../../core/store/progress.ts';
import type { StoredRun } from '../../core/store/read.ts';
import type { RunFolder } from '../../core/store/run-folder.ts';
import { withoutPrivatePrompts } from '../../judge/parity/private-prompts.ts';
import { unmeasured } from '../../measure/audit/assessment.ts';
import { selectedServers } from '../plan.ts';
import { type CellFacts, cellOf, cellsFrom, factsOf } from './cells.ts';
import { withDamageAsFailures } from './damaged-work.ts';
import { withDistances } from './distances.ts';
import { clockOfWhole, MIXED_CLOCKS, onOneClock } from './one-clock.ts';
import { unjudged } from './unjudged.ts';

interface Entry {
  /** The cell's position in the run, which names the file that it is saved in while the run goes on. */
  place: number;
  /** Facts are masked only once the cell has a result, so that the first request does not wait for all of them. */
  facts: () => CellFacts;
  attempts: Map<number, Attempt>;
  cells?: Cell[];
}

interface CheckEntry {
  place: number;
  planned: PlannedCheck | LaunchedEval;
  result?: CheckResult;
}

/** Up to this many cells and checks, `run.json` is small enough to be written whole after each trial. */
const MAX_SAVED_WHOLE = 8;
/** The findings that concern no single cell are saved in this place, before the cells and checks. */
const FINDINGS_PLACE = 0;

export class RunResults {
  readonly folder: RunFolder;
  readonly run: Run;
  readonly #plan: RunPlan;
  readonly #secrets: KnownSecrets;
  readonly #findings: Finding[];
  readonly #entries = new Map<string, Entry>();
  readonly #checks = new Map<string, CheckEntry>();
  readonly #servers: Map<string, PlannedServer>;
  /** The places of the cells and checks that have a result. */
  readonly #filled = new Set<number>();
  #savedFindings = 0;

  /** `findings` concern no single cell, and the list may still grow. */
  constructor(
    { run, folder }: StoredRun,
    plan: RunPlan,
    secrets: KnownSecrets,
    findings: Finding[] = [],
  ) {
    this.folder = folder;
    this.run = run;
    this.#plan = plan;
    this.#secrets = secrets;
    this.#findings = findings;
    this.#servers = new Map(plan.servers.map((server) => [server.name, server]));
    let place = FINDINGS_PLACE;
    const addEntry = (cell: CellIdentity, facts: () => CellFacts): unknown =>
      this.#entries.set(keyOf(cell), {
        place: ++place,
        facts: once(() => secrets.hideInSettings(facts())),
        attempts: new Map(),
      });
    // A job leaves out the other jobs' cells, whose files are still being written on other hosts.
    for (const server of plan.jobOf ? selectedServers(plan) : plan.servers) {
      for (const planned of server.checks)
        this.#checks.set(checkKeyOf(planned), { place: ++place, planned });
      for (const planned of server.cells) addEntry(planned, () => factsOf(planned, server));
    }
    for (const { cells, checks, labels } of plan.launchers) {
      for (const planned of checks)
        this.#checks.set(checkKeyOf(planned), { place: ++place, planned });
      for (const cell of cells) addEntry(cell, () => ({ ...cell, labels, names_server: true }));
    }
  }

  /** Takes in the attempts that the folder already holds. `expected` names some that it must hold. */
  async load(expected?: string[]): Promise<this> {
    const isWanted = (key: string): boolean => this.#entries.has(key) || this.#checks.has(key);
    const work = readWork(this, { isWanted, expected });
    const { attempts, checks } = withDamageAsFailures(work, this.#plan);
    for (const attempt of attempts)
      this.#entries.get(keyOf(attempt.cell))?.attempts.set(attempt.round, attempt);
    for (const result of checks) this.#takeCheck(result);
    for (const entry of this.#entries.values()) await this.#pool(entry);
    return this;
  }

  isDone(cell: CellIdentity, round: number): boolean {
    return this.#entries.get(keyOf(cell))?.attempts.get(round)?.isWhole ?? false;
  }

  /** Whether the cell was tried in that round, and did not run to its end. */
  isBroken(cell: CellIdentity, round: number): boolean {
    return this.#entries.get(keyOf(cell))?.attempts.get(round)?.isWhole === false;
  }

  /** Gives the rounds whose trials were left out, because the cell's others have another clock. */
  roundsOffClock(cell: CellIdentity): number[] {
    const attempts = this.#attemptsAt(cell);
    return attempts.filter(({ failure }) => failure === MIXED_CLOCKS).map(({ round }) => round);
  }

  clockOf(cell: CellIdentity): Clock | undefined {
    return clockOfWhole(this.#attemptsAt(cell));
  }

  /** Gives the time that the cell's other rounds have taken of its search's limit. */
  searchedMs(cell: CellIdentity, round: number): number {
    const others = this.#attemptsAt(cell).filter((attempt) => attempt.round !== round);
    return 1000 * sumBy(others, ({ trial }) => trial?.search?.elapsed_s ?? 0);
  }

  isChecked(check: CheckIdentity): boolean {
    return this.isFinished(checkKeyOf(check));
  }

  /** Whether the check with this key was judged, or the cell has its least number of whole trials. */
  isFinished(key: string): boolean {
    const result = this.#checks.get(key)?.result;
    if (result) return isJudged(result);
    const attempts = [...(this.#entries.get(key)?.attempts.values() ?? [])];
    return attempts.length >= this.#plan.repeats.min && attempts.every(({ isWhole }) => isWhole);
  }

  async add(full: Attempt): Promise<void> {
    const attempt = this.#secrets.hide(full);
    saveAttempt(this.folder, attempt);
    const entry = this.#entries.get(keyOf(attempt.cell)) as Entry;
    entry.attempts.set(attempt.round, attempt);
    await this.#pool(entry);
    const version = entry.cells?.[0]?.trials[0]?.launch?.version;
    this.#saveOne(entry.place, { cells: entry.cells }, attempt.cell.server, version);
  }

  addCheck(full: CheckResult): void {
    const result = this.#secrets.hide(full.kind === 'parity' ? withoutPrivatePrompts(full) : full);
    saveCheck(this.folder, result);
    const check = this.#takeCheck(result);
    if (check) this.#saveOne(check.place, { checks: [result] }, result.server, result.version);
  }

  /** Gives the finding to each of the cells and checks with these keys that has no result. */
  fillIn(keys: string[], full: Finding): void {
    const finding = this.#secrets.hide(full);
    for (const key of keys) {
      const [entry, check] = [this.#entries.get(key), this.#checks.get(key)];
      if (entry) entry.cells ??= [cellOf(entry.facts(), unmeasured(finding))];
      if (check) check.result ??= unjudged(check.planned, finding);
    }
  }

  /**
   * Marks each unfinished cell and check among these keys as failed. The finding replaces any
   * partial result.
   */
  fail(keys: string[], finding: Finding): void {
    for (const key of keys.filter((own) => !this.isFinished(own))) {
      delete this.#entries.get(key)?.cells;
      delete this.#checks.get(key)?.result;
    }
    this.fillIn(keys, finding);
  }

  /** Brings `run` up to date, and returns it. */
  toRun(): Run {
    const { run } = this;
    if (this.#checks.size > 0)
      run.checks = [...this.#checks.values()].flatMap(({ result }) => result ?? []);
    const measured = [...this.#entries.values()].flatMap(({ cells }) => cells ?? []);
    run.cells = withDistances(measured, run.checks);
    const findings = uniqBy(
      [...(run.findings ?? []), ...this.#secrets.hide(this.#findings)],
      ({ message }) => message,
    );
    if (findings.length > 0) run.findings = findings;

    const versions = new Map<string, string | undefined>();
    for (const { server, version } of run.checks ?? [])
      versions.set(server, version ?? versions.get(server));
    for (const { server, trials } of run.cells)
      versions.set(server, trials[0]?.launch?.version ?? versions.get(server));
    const used = this.#plan.servers.filter(({ name }) => versions.has(name));
    run.provenance.servers = Object.fromEntries(
      used.map((server) => [
        server.name,
        { ...recipesOf(server, this.#secrets), version: versions.get(server.name) },
      ]),
    );
    return run;
  }

  /** Writes `run.json` whole. A job leaves that to whoever collects the run. */
  save(): void {
    if (!this.#plan.jobOf) saveRun(this.folder, this.toRun());
  }

  /** Saves a result so that the cost does not grow with the number of results before it. */
  #saveOne(place: number, result: Progress, name: string, version: string | undefined): void {
    if (this.#plan.jobOf || this.#filled.size <= MAX_SAVED_WHOLE) {
      this.save();
      return;
    }
    const server = this.#servers.get(name);
    const servers = server && { [name]: { ...recipesOf(server, this.#secrets), version } };
    saveProgress(this.folder, place, { ...result, servers });
    if (this.#findings.length === this.#savedFindings) return;
    saveProgress(this.folder, FINDINGS_PLACE, { findings: this.#secrets.hide(this.#findings) });
    this.#savedFindings = this.#findings.length;
  }

  #attemptsAt(cell: CellIdentity): Attempt[] {
    return [...(this.#entries.get(keyOf(cell))?.attempts.values() ?? [])];
  }

  #takeCheck(result: CheckResult): CheckEntry | undefined {
    const check = this.#checks.get(checkKeyOf(result));
    if (!check) return undefined;
    check.result = result;
    this.#filled.add(check.place);
    return check;
  }

  async #pool(entry: Entry): Promise<void> {
    if (entry.attempts.size === 0) return;
    this.#filled.add(entry.place);
    const attempts = onOneClock([...entry.attempts.values()]);
    for (const attempt of attempts) entry.attempts.set(attempt.round, attempt);
    entry.cells = await cellsFrom(attempts, entry.facts(), this.folder);
  }
}
