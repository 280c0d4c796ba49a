/**
 * Manages one server for a whole run: sets it up once, launches it when it is needed, and launches
 * it again if it dies.
 */

import { hostname } from 'node:os';
import { now } from '../../core/base/clock.ts';
import { Memo } from '../../core/base/collections.ts';
import { messageOf, ServerError, UsageError } from '../../core/base/errors.ts';
import { type Controls, watchOf } from '../../core/schema/events.ts';
import type { Finding, LaunchFacts } from '../../core/schema/run.ts';
import { placeholderPorts, type ServerSpec } from '../../core/schema/server.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
import { awaitIdle } from '../trial/leftovers.ts';
import type { Tokenizer } from '../workload/tokenizer/tokenizer.ts';
import type { ProcessContext } from './child.ts';
import { LaunchError } from './failure.ts';
import { Launch } from './launch.ts';
import { type ReadReport, reporterOf } from './report.ts';
import { revisionsOf } from './revision.ts';
import { prepareTarget, type Target } from './target.ts';
import { runTask } from './task.ts';
import { versionIn } from './version.ts';

/** What all the servers of a run share. */
export interface ServerContext {
  processes: ProcessContext;
  controls: Controls;
  /** In a cluster's job, this is the machine that measures. */
  machine?: LaunchFacts['machine'];
  /** Runs the plan's own setup, once. */
  setUp(): Promise<unknown>;
  /** The version of each server whose setup is done, by the server's name. */
  versions: Memo<Promise<string | undefined>>;
  /** The servers that were already probed while the plan was made, by name. */
  probed: Map<string, Promise<Target>>;
  tokenizerOf(name: string | undefined): Promise<Tokenizer | undefined>;
  note(finding: Finding): void;
  /** In a run with several revisions, this refuses a launch that would run another one's code. */
  guard?: {
    beforeLaunch(): Promise<void>;
    afterLaunch(pids: number[]): Promise<void>;
    /** Adds likely causes to the error of a failed start. */
    explain(error: unknown): Promise<void>;
  };
}

export type Revision = Pick<LaunchFacts, 'version' | 'images' | 'model_revision'>;

/** A server that has generated a token. */
export interface ReadyServer {
  launch: Launch;
  facts: LaunchFacts;
  /** The signal of these controls also aborts when the server exits or logs a forbidden line. */
  controls: Controls;
  targetFor(settings: TargetSettings): Promise<Target>;
  /** Call this before a trial, and the function that it returns once the trial has ended. */
  beginReport(): ReadReport;
}

/** What earlier loads have done to a server. A new launch starts without either. */
export interface ServerCondition {
  isWarm?: boolean;
  /** A load left requests behind, which the server may still be working on. */
  mayBeBusy?: boolean;
}

type TargetSettings = Pick<CellSettings, 'request' | 'tokenizer'>;

const VERSION_TIMEOUT_MS = 300_000;

export class ManagedServer {
  condition: ServerCondition = {};
  readonly #spec: ServerSpec;
  readonly #context: ServerContext;
  #launch: Launch | undefined;
  #ready: ReadyServer | undefined;
  /**
   * After a failed start, the server is not started again in the same pass. If it has never
   * started, it is not tried again at all.
   */
  #startError: unknown;
  /**
   * A server that broke during its first probe may have been killed by that request, so it is
   * still started for other requests. The keys are the requests' settings, as JSON.
   */
  readonly #probeErrors = new Map<string, LaunchError>();
  #hasServed = false;

  constructor(spec: ServerSpec, context: ServerContext) {
    this.#spec = spec;
    this.#context = context;
  }

  /** Starts the server unless it is up. With `settings`, it is ready only once it has generated a token. */
  async open(settings?: TargetSettings): Promise<ReadyServer> {
    if (this.#launch?.broken.aborted) await this.stop();
    const requestKey = JSON.stringify(settings?.request ?? {});
    const earlierError = this.#startError ?? (!this.#ready && this.#probeErrors.get(requestKey));
    if (earlierError) throw earlierError;
    this.#ready?.launch.forgetErrors();
    try {
      this.#ready ??= await this.#start(settings);
      this.#hasServed = true;
      return this.#ready;
    } catch (error) {
      const breakage = await this.breakage();
      const cause = breakage ?? error;
      const wasProbed = this.#launch?.stage !== 'starting';
      await this.stop({ isExplained: true });
      await this.#context.guard?.explain(cause);
      // A rejected request may be the fault of its workload, so only the server's own failures are
      // remembered.
      if (breakage && wasProbed) this.#probeErrors.set(requestKey, breakage);
      else if (cause instanceof ServerError) this.#startError = cause;
      throw cause;
    }
  }

  /** After a failure, call this to learn whether the server exited or logged a forbidden line. */
  async breakage(): Promise<LaunchError | undefined> {
    await this.#launch?.awaitBreakage(this.#context.controls.signal);
    return this.#launch?.broken.reason;
  }

  /**
   * Set `isExplained` if a cell already reports why the server broke, to avoid a second finding.
   */
  async stop({ isExplained = false } = {}): Promise<void> {
    const launch = this.#launch;
    this.#launch = undefined;
    this.#ready = undefined;
    if (!launch) return;

    const { note, controls } = this.#context;
    const { name, processes } = launch.spec;
    const breakage: LaunchError | undefined = launch.broken.reason;
    if (breakage && !isExplained) {
      const message = `${name}, between cells: ${breakage.message}`;
      note({ code: breakage.code, severity: 'invalid', message });
    }
    if (processes.length > 0)
      controls.emit({ kind: 'activity', activity: 'stopping', server: name });
    for (const problem of await launch.stop()) {
      note({ code: 'teardown-failed', severity: 'suspect', message: `${name}: ${problem}` });
    }
  }

  async endPass(): Promise<void> {
    await this.stop();
    if (!this.#hasServed) return;
    this.#startError = undefined;
    this.#probeErrors.clear();
  }

  /**
   * Finds the version, images and model revision without launching. The setup commands run first.
   */
  async identify(): Promise<Revision> {
    const version = await this.#setUpOnce();
    return { version, ...(await revisionsOf(this.#spec, this.#context.processes)) };
  }

  #setUpOnce(): Promise<string | undefined> {
    return this.#context.versions.get(this.#spec.name, () => this.#setUp());
  }

  /** Runs the setup commands, and resolves to the engine's version. */
  async #setUp(): Promise<string | undefined> {
    const { processes: context, controls, setUp, note } = this.#context;
    const { name, graceMs, setup, setupMs, version, processes } = this.#spec;
    const env = { ...placeholderPorts(this.#spec), ...this.#spec.env };
    await setUp();
    const taskOf = (kind: string) => ({ kind, title: `${name}.${kind}`, env, graceMs });
    if (setup) {
      const watch = watchOf({ activity: 'setting-up', server: name }, controls);
      await runTask({ ...taskOf('setup'), command: setup, timeoutMs: setupMs }, context, watch);
    }
    if (!version) return undefined;

    // The process's own variables may choose the daemon that has its image.
    const contained = processes.find((process) => process.container);
    const task = {
      ...taskOf('version'),
      command: version,
      env: { ...env, ...contained?.env },
      timeoutMs: VERSION_TIMEOUT_MS,
      container: contained?.container,
    };
    try {
      const watch = watchOf({ activity: 'asking-version', server: name }, controls);
      const { stdout, log } = await runTask(task, context, watch, { separatesStdout: true });
      return versionIn(stdout(), log.tail());
    } catch (error) {
      if (!(error instanceof LaunchError) || error.isNotInstalled) throw error;
      note({ code: error.code, severity: 'note', message: `${name}: ${error.message}` });
      return undefined;
    }
  }

  async #start(settings?: TargetSettings): Promise<ReadyServer> {
    await this.#setUpOnce();
    await this.#context.guard?.beforeLaunch();
    await this.#context.tokenizerOf(settings?.tokenizer);

    const spec = this.#spec;
    const isLaunched = spec.processes.length > 0;
    const launch = new Launch(spec, this.#context.processes);
    this.#launch = launch;
    if (isLaunched) this.condition = {};
    const outer = this.#context.controls;
    const activity = isLaunched ? 'starting' : 'reaching';
    const watch = watchOf({ activity, server: spec.name }, outer);
    const probed = this.#context.probed.get(spec.name);
    if (!probed) watch.onWaiting();
    await launch.start(watch);

    const controls: Controls = { ...outer, signal: AbortSignal.any([outer.signal, launch.broken]) };
    const probing: Controls = {
      ...controls,
      emit: (event) => {
        if (event.kind !== 'activity') return;
        // Calibration follows the first token.
        if (event.activity === 'calibrating' && launch.stage !== 'serving') {
          launch.stage = 'serving';
          launch.forgetErrors();
        }
        if (event.activity === 'calibrating') outer.emit(event);
        else watch.onWaiting(event.detail);
      },
    };
    const beforeProbe = (): void => {
      if (launch.stage !== 'starting') return;
      launch.stage = 'probed';
      launch.forgetErrors();
    };
    const targets = new Memo<Promise<Target>>();
    let latest: Target | undefined;
    const targetFor = (
      { request, tokenizer }: TargetSettings,
      startupMs?: number,
    ): Promise<Target> =>
      probed ??
      targets.get([request, tokenizer], async () => {
        const preparation = {
          ...launch.watching(),
          endpoint: launch.endpoint(request.body),
          dialect: spec.connection.dialect,
          model: launch.model,
          request,
          startupMs,
          isLaunched,
          beforeProbe,
        };
        const loaded = await this.#context.tokenizerOf(tokenizer);
        // A probe that times out behind an earlier load's requests would pass for a hang.
        if (latest && this.condition.mayBeBusy) await awaitIdle(latest, controls.signal);
        latest = await prepareTarget(preparation, loaded, probing).catch((error: unknown) => {
          // An engine can die behind a front end that stays up, and answers only with errors.
          if (isLaunched && this.#ready && error instanceof ServerError)
            launch.abandon(launch.explainUnresponsive(error.message));
          throw error;
        });
        return latest;
      });

    const generating = settings && targetFor(settings, launch.startupLeftMs);
    const target = await generating?.catch((error: unknown) => {
      const isFinal = error instanceof ServerError && !(error instanceof LaunchError);
      if (isFinal || (error instanceof UsageError && !isLaunched))
        throw launch.explain('server-not-ready', messageOf(error));
      throw error;
    });
    if (target) await launch.noteDialect(target.engine.dialect);
    await launch.checkRequiredLogs();
    launch.broken.throwIfAborted();

    const startupMs = now() - launch.startedAt;
    await this.#context.guard?.afterLaunch(launch.pids);
    const { processes, machine } = this.#context;
    const facts: LaunchFacts = {
      host: processes.allocation?.nodes[0]?.name ?? hostname(),
      machine,
      ...(await this.identify()),
      logs: launch.logs.map(({ name }) => name),
    };
    if (isLaunched) {
      facts.startup_s = Math.round(startupMs) / 1000;
      outer.emit({ kind: 'server-ready', server: spec.name, startupMs });
    }
    const beginReport = reporterOf(launch.logs, processes, outer.signal);
    return { launch, facts, controls, targetFor, beginReport };
  }
}
