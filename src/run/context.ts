/**
 * Holds the resources of one run, which the code that makes a plan shares with the code that
 * executes it.
 */

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Memo } from '../core/base/collections.ts';
import { ServerError, UsageError } from '../core/base/errors.ts';
import { withoutRepository } from '../core/base/git.ts';
import { KnownSecrets } from '../core/base/known-secrets.ts';
import type { Environment } from '../core/base/variables.ts';
import { type Controls, watchOf } from '../core/schema/events.ts';
import type { Provenance } from '../core/schema/provenance.ts';
import type { Finding, Run } from '../core/schema/run.ts';
import type { PlannedServer, RunPlan, WorkloadSource } from '../core/schema/run-plan.ts';
import type { ServerSpec } from '../core/schema/server.ts';
import { readRun } from '../core/store/read.ts';
import { copyOutput, type RunFolder } from '../core/store/run-folder.ts';
import type { Baseline } from '../judge/gates/baseline.ts';
import { Threads } from '../measure/load/threads.ts';
import type { Allocation, ProcessContext } from '../measure/server/child.ts';
import { CleanupProcess } from '../measure/server/cleanup-process.ts';
import {
  ManagedServer,
  type Revision,
  type ServerContext,
} from '../measure/server/managed-server.ts';
import type { Target } from '../measure/server/target.ts';
import { runTask } from '../measure/server/task.ts';
import { forcesProcessClock } from '../measure/trial/clock.ts';
import type { Player } from '../measure/trial/phase.ts';
import { openWorkload } from '../measure/workload/open.ts';
import type { Workload } from '../measure/workload/outline.ts';
import { privateTextsOf } from '../measure/workload/outline.ts';
import { tokenizerIn } from '../measure/workload/tokenizer/open.ts';
import type { Tokenizer } from '../measure/workload/tokenizer/tokenizer.ts';
import type { Sides } from './experiments/sides/sides.ts';
import { gatherProvenance } from './provenance.ts';

/** The nodes that a cluster's job may use besides this machine. */
export interface Cluster {
  allocation: Allocation;
  machine: Provenance['host'];
  playerOn(nodes: number[]): Player;
}

export interface RunControls
  extends Controls,
    Partial<Pick<RunContext, 'importResults' | 'typed'>> {
  /** It is called before the run starts a process or writes a file, which an interrupt must clean up. */
  beforeEffects?(): void;
}

export class RunContext implements Controls {
  readonly signal: AbortSignal;
  readonly env: Environment;
  readonly emit: Controls['emit'];
  readonly beforeEffects: () => void;
  readonly forcesProcessClock: boolean;
  /** These are the words of the command line, if the run was started from one. */
  readonly typed: string[] | undefined;
  /** Events, errors, logs and all that is stored lose these. */
  readonly secrets: KnownSecrets;
  readonly cleanup = new CleanupProcess();
  readonly threads = new Threads();
  /** The servers that were probed while the plan was made, by name. They are not probed again. */
  readonly probed = new Map<string, Promise<Target>>();
  /** The user's own prompts that checks have sent so far. They stay out of results. */
  readonly privatePrompts = new Set<string>();
  /** These findings concern no single cell. They are added to the run when it is saved. */
  readonly findings: Finding[] = [];
  /** The root of the checkout that this run has claimed for each other commit. */
  readonly checkouts = new Memo<Promise<string>>();
  cluster: Cluster | undefined;
  /** The plan's stored baseline, once `openStoredBaseline` has been asked for it. */
  baseline: Promise<Baseline> | undefined;
  /** Reads a run, or another program's result file if the caller has handed in a reader for those. */
  importResults: (path: string) => Run[] | Promise<Run[]>;
  /** The run's folder, once it has one. Until then, commands log to a temporary one. */
  #folder: RunFolder | undefined;
  readonly #opened: Workload[] = [];
  readonly #workloads = new Memo<Promise<Workload>>();
  readonly #tokenizers = new Memo<Promise<Tokenizer>>();
  readonly #provenances = new Memo<Promise<Provenance>>();
  readonly #versions = new Memo<Promise<string | undefined>>();
  readonly #revisions = new Memo<Promise<Revision | undefined>>();
  readonly #setups = new Memo<Promise<unknown>>();
  readonly #closers: (() => void)[] = [];
  #sides: Promise<Sides> | undefined;
  #scratch: string | undefined;

  constructor(controls: RunControls) {
    const {
      signal,
      env,
      emit,
      secrets = new KnownSecrets(env),
      importResults,
      beforeEffects,
    } = controls;
    this.importResults = importResults ?? ((path) => [readRun(path).run]);
    this.beforeEffects = beforeEffects ?? (() => {});
    this.signal = signal;
    this.typed = controls.typed;
    this.env = env;
    this.forcesProcessClock = forcesProcessClock(env);
    this.secrets = secrets;
    // A trial's progress holds only figures, and comes often.
    this.emit = (event) => emit(event.kind === 'trial-progress' ? event : secrets.hide(event));
  }

  /** A workload's files are read only once, so that the work is what its fingerprint says. */
  readonly workloadOf = (source: WorkloadSource): Promise<Workload> =>
    this.#workloads.get(source, async () => {
      const workload = await openWorkload(source, this.signal);
      this.#opened.push(workload);
      return workload;
    });

  async tokenizerOf(folder: string, name: string | undefined): Promise<Tokenizer | undefined> {
    return name === undefined
      ? undefined
      : this.#tokenizers.get(name, () => tokenizerIn(folder, name, this));
  }

  provenanceOf(folder: string): Promise<Provenance> {
    return this.#provenances.get(folder, () => gatherProvenance(folder, this.env));
  }

  /** Gives the user's own text that the run may have sent so far. */
  readonly privateTexts = (): Iterable<string> =>
    privateTextsOf([...this.#opened, { privateTexts: () => this.privatePrompts }])?.() ?? [];

  /** `commit` is given if the folder is in a checkout of another commit. */
  processesIn(folder: string, commit?: string): ProcessContext {
    this.beforeEffects();
    return {
      folder,
      env: commit ? { ...withoutRepository(this.env), TOKENDYNO_REVISION: commit } : this.env,
      secrets: this.secrets,
      logs: this.#folder ?? this.#scratchFolder(),
      cleanup: this.cleanup,
      allocation: this.cluster?.allocation,
      privateTexts: this.privateTexts,
    };
  }

  /** Runs the suite's own setup, once in each folder. */
  async setUp(home: Pick<RunPlan, 'setup' | 'folder'> & { commit?: string }): Promise<void> {
    const { setup, folder, commit } = home;
    if (!setup) return;
    const watch = watchOf({ activity: 'setting-up', server: commit?.slice(0, 7) }, this);
    await this.#setups.get(folder, () => runTask(setup, this.processesIn(folder, commit), watch));
  }

  manage(spec: ServerSpec, plan: RunPlan): ManagedServer {
    const usual = this.serverContextOf(spec, plan);
    if (!plan.servers.some((server) => server.spec.checkout)) return new ManagedServer(spec, usual);
    // `Sides` runs the server's own setup too, since it caches and watches both together.
    return new ManagedServer(
      { ...spec, setup: undefined },
      {
        ...usual,
        setUp: async () => (await this.sides()).setUp(spec, plan),
        guard: {
          beforeLaunch: async () => (await this.sides()).beforeLaunch(spec, plan),
          afterLaunch: async (pids) => (await this.sides()).afterLaunch(spec, plan, pids),
          explain: async (error) => (await this.sides()).explain(spec, plan, error),
        },
      },
    );
  }

  /** Only a run with servers of other commits loads this. */
  sides(): Promise<Sides> {
    this.#sides ??= import('./experiments/sides/sides.ts').then(({ Sides }) => new Sides(this));
    return this.#sides;
  }

  serverContextOf(spec: ServerSpec, plan: RunPlan): ServerContext {
    const home = spec.checkout ?? plan;
    return {
      processes: this.processesIn(home.folder, spec.checkout?.commit),
      controls: this,
      machine: this.cluster?.machine,
      setUp: () => this.setUp(home),
      versions: this.#versions,
      probed: this.probed,
      tokenizerOf: (name) => this.tokenizerOf(plan.folder, name),
      note: (finding) => this.findings.push(finding),
    };
  }

  /** Sets the server up and asks what it would launch. If that fails, its cells will fail in the same way. */
  revisionOf({ spec }: PlannedServer, plan: RunPlan): Promise<Revision | undefined> {
    return this.#revisions.get(spec.name, async () => {
      try {
        return await this.manage(spec, plan).identify();
      } catch (error) {
        if (error instanceof ServerError || error instanceof UsageError || this.signal.aborted)
          return undefined;
        throw error;
      }
    });
  }

  /** `release` is called once all of the run's processes have ended. */
  onClose(release: () => void): void {
    this.#closers.push(release);
  }

  async close(): Promise<void> {
    await Promise.all([this.threads.close(), this.cleanup.close()]);
    for (const release of this.#closers) release();
    if (this.#scratch) rmSync(this.#scratch, { recursive: true, force: true });
  }

  /** Moves the logs of commands that ran before the run had a folder into it. */
  moveInto(folder: RunFolder): void {
    this.#folder = folder;
    this.copyLogsTo(folder.path);
  }

  copyLogsTo(path: string): void {
    if (this.#scratch) copyOutput({ id: '', path }, this.#scratchFolder());
  }

  #scratchFolder(): RunFolder {
    this.#scratch ??= mkdtempSync(join(tmpdir(), 'tokendyno-'));
    return { id: '', path: this.#scratch };
  }
}

/** Gives the work a new context. Nothing that it started is left running when this resolves. */
export async function withRunContext<Result>(
  controls: RunControls,
  work: (context: RunContext) => Promise<Result>,
): Promise<Result> {
  const context = new RunContext(controls);
  try {
    return await work(context);
  } catch (error) {
    throw context.secrets.hideInError(error);
  } finally {
    await context.close();
  }
}
