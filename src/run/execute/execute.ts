/** Runs any plan: its passes in order, and then further rounds while a gate needs them. */

import { Memo } from '../../core/base/collections.ts';
import { describeLoad } from '../../core/format/names.ts';
import type { CheckIdentity, CheckResult } from '../../core/schema/checks.ts';
import { remarkerOf } from '../../core/schema/events.ts';
import { cellId } from '../../core/schema/ids.ts';
import { type Finding, isUntrusted } from '../../core/schema/run.ts';
import type { PlannedServer, PlannedWorkload, RunPlan } from '../../core/schema/run-plan.ts';
import type { Attempt } from '../../core/store/attempts.ts';
import { unmeasured } from '../../measure/audit/assessment.ts';
import type { ManagedServer } from '../../measure/server/managed-server.ts';
import type { RunContext } from '../context.ts';
import { selectedLaunchers, selectedServers } from '../plan.ts';
import { attemptTrial } from './attempt.ts';
import type { CheckRunner } from './check-runner.ts';
import { type Pass, passesOf, roundsUpTo } from './passes.ts';
import type { RunResults } from './results.ts';

/** Why the rest of a plan was not run. */
export type StopReason = 'interrupted' | 'canary' | 'fail-fast';

/** Runs the selected work that `results` lacks, and saves each attempt there as it ends. */
export function execute(
  plan: RunPlan,
  results: RunResults,
  context: RunContext,
): Promise<StopReason | undefined> {
  return new Execution(plan, results, context).run();
}

class Execution {
  readonly #plan: RunPlan;
  readonly #results: RunResults;
  readonly #context: RunContext;
  readonly #servers = new Memo<ManagedServer>();
  #checkRunner: CheckRunner | undefined;
  #awaitsCanary: boolean;

  constructor(plan: RunPlan, results: RunResults, context: RunContext) {
    this.#plan = plan;
    this.#results = results;
    this.#context = context;
    this.#awaitsCanary = plan.canary ?? false;
  }

  async run(): Promise<StopReason | undefined> {
    const { repeats } = this.#plan;
    const servers = selectedServers(this.#plan);
    const checks = servers
      .flatMap((server) => server.checks)
      .filter((check) => !this.#results.isChecked(check));
    // Checks and statistics are loaded only where a plan needs them, so that a first request does not wait for them.
    if (checks.length > 0) {
      const { CheckRunner } = await import('./check-runner.ts');
      this.#checkRunner = new CheckRunner(this.#plan, this.#context);
      await this.#checkRunner.recordReferences(checks);
    }
    const rounds = roundsUpTo(repeats.min);
    const stop = (await this.#runRounds(servers, rounds)) ?? (await this.#runLaunchers(rounds));
    return stop ?? (repeats.max > repeats.min ? this.#runUntilDecided(servers) : undefined);
  }

  async #runUntilDecided(servers: PlannedServer[]): Promise<StopReason | undefined> {
    const { RunGates } = await import('./run-gates.ts');
    const gates = await RunGates.open(this.#plan, this.#context);
    for (const rounds of gates.furtherRounds()) {
      const undecided = gates.undecided(this.#results.toRun());
      const due = servers.map((server) => ({
        ...server,
        cells: server.cells.filter(
          (cell) =>
            undecided.has(cellId(cell)) ||
            rounds.some((round) => this.#results.isBroken(cell, round)),
        ),
      }));
      const stop = await this.#runRounds(due, rounds);
      if (stop) return stop;
    }
    return undefined;
  }

  /** Only a new trial shows that the kernel's clock is gone, so the earlier ones are repeated after it. */
  async #runRounds(servers: PlannedServer[], rounds: number[]): Promise<StopReason | undefined> {
    const { order, repeats } = this.#plan;
    const stop = await this.#runPasses(passesOf(servers, rounds, order));
    if (stop) return stop;
    const mixed = servers.map((server) => ({
      ...server,
      cells: server.cells.filter((cell) => this.#results.roundsOffClock(cell).length > 0),
    }));
    const again = passesOf(mixed, roundsUpTo(repeats.max), order).map((pass) => ({
      ...pass,
      trials: pass.trials.filter(({ cell, round }) =>
        this.#results.roundsOffClock(cell).includes(round),
      ),
      checks: [],
    }));
    return this.#runPasses(again.filter(({ trials }) => trials.length > 0));
  }

  async #runPasses(passes: Pass[]): Promise<StopReason | undefined> {
    for (const pass of passes) {
      const { server, spec } = pass;
      const managed = this.#servers.get([server.name, spec === server.spec], () =>
        this.#context.manage(spec, this.#plan),
      );
      try {
        const stop =
          (await this.#runTrials(pass, managed)) ??
          (await this.#runChecks(pass.checks, (check) =>
            this.#checkRunner?.run(check, server, managed),
          ));
        if (stop) return stop;
      } finally {
        await managed.endPass();
      }
    }
    return undefined;
  }

  async #runTrials(
    { server, trials }: Pass,
    managed: ManagedServer,
  ): Promise<StopReason | undefined> {
    const context = this.#context;
    const { clientNodes } = server.spec;
    for (const { cell, round } of trials) {
      if (this.#results.isDone(cell, round)) continue;
      if (context.signal.aborted) return 'interrupted';
      // The load thread starts up while the server does.
      context.threads.take(1);
      const { source } = this.#plan.workloads[cell.workload] as PlannedWorkload;
      const clock = this.#results.clockOf(cell);
      const attempt = await attemptTrial({ cell, round }, server, managed, {
        workload: await context.workloadOf(source),
        folder: this.#results.folder,
        threads: context.threads,
        threadCount: this.#plan.threads,
        play: clientNodes && context.cluster?.playerOn(clientNodes),
        searchedMs: this.#results.searchedMs(cell, round),
        rounds: this.#plan.repeats.min,
        needsProcessClock: context.forcesProcessClock || clock === 'process',
        verifierFor:
          cell.settings.verify &&
          (await import('./verifying.ts')).verifierOf(cell, this.#plan, context),
        signal: context.signal,
      });
      const stop = await this.#finish(attempt ? [attempt] : []);
      if (clock === 'kernel' && this.#results.clockOf(cell) === 'process')
        remarkerOf(context)(
          `The kernel's clock timed the earlier trials of ${cell.server} ${cell.workload} ${describeLoad(cell.load)}, and is not in use now. They are measured again on the process's.`,
        );
      if (stop) return stop;
    }
    return undefined;
  }

  async #runLaunchers(rounds: number[]): Promise<StopReason | undefined> {
    const { folder } = this.#plan;
    const launchers = selectedLaunchers(this.#plan);
    for (const round of rounds) {
      for (const launcher of launchers) {
        const cells = launcher.cells.filter((cell) => !this.#results.isDone(cell, round));
        if (cells.length === 0) continue;
        const { attemptLauncher } = await import('./launched-cells.ts');
        const attempts = await attemptLauncher(
          { ...launcher, cells },
          round,
          folder,
          this.#context,
        );
        const stop = await this.#finish(attempts);
        if (stop) return stop;
      }
    }
    for (const launcher of launchers) {
      const stop = await this.#runChecks(launcher.checks, async (check) =>
        (await import('./launched-eval.ts')).evaluateByLauncher(
          launcher,
          check,
          folder,
          this.#context,
        ),
      );
      if (stop) return stop;
    }
    return undefined;
  }

  /** Saves and announces the attempts of one trial or launcher, and says whether the run must stop. */
  async #finish(attempts: Attempt[]): Promise<StopReason | undefined> {
    const { signal, emit } = this.#context;
    let hasFailed = false;
    for (const attempt of attempts) {
      await this.#results.add(attempt);
      const { cell, round } = attempt;
      const measurement =
        attempt.trial ?? attempt.imported ?? unmeasured(attempt.failure as Finding);
      emit({ kind: 'trial-finished', cell, round, maxRounds: this.#plan.repeats.max, measurement });
      hasFailed ||= isUntrusted(measurement);
    }
    if (signal.aborted) return 'interrupted';
    if (hasFailed && this.#awaitsCanary) return 'canary';
    this.#awaitsCanary = false;
    return hasFailed && this.#plan.failFast ? 'fail-fast' : undefined;
  }

  async #runChecks<Check extends CheckIdentity>(
    checks: Check[],
    make: (check: Check) => Promise<CheckResult | undefined> | undefined,
  ): Promise<StopReason | undefined> {
    const { signal, emit } = this.#context;
    for (const check of checks.filter((planned) => !this.#results.isChecked(planned))) {
      const result = signal.aborted ? undefined : await make(check);
      if (!result) return 'interrupted';
      this.#results.addCheck(result);
      emit({ kind: 'check-finished', result });
      if (this.#plan.failFast && ['failed', 'error'].includes(result.outcome)) return 'fail-fast';
    }
    return undefined;
  }
}
