/** One launch of a server, from the start of its processes to their teardown. */

import { now, sleep } from '../../core/base/clock.ts';
import { messageOf } from '../../core/base/errors.ts';
import { type Environment, expand, type Lookup } from '../../core/base/variables.ts';
import { formatDuration } from '../../core/format/numbers.ts';
import type { Watch } from '../../core/schema/events.ts';
import { matcherFor, type ProcessSpec, type ServerSpec } from '../../core/schema/server.ts';
import type { DialectName } from '../../core/schema/settings.ts';
import { stoppingOf } from '../engines/engines.ts';
import type { Endpoint } from '../transport/endpoint.ts';
import { metricsEndpointOf } from '../transport/prometheus.ts';
import { endpointOf } from './address.ts';
import {
  type Child,
  type Ending,
  environmentFor,
  type ProcessContext,
  startChild,
} from './child.ts';
import { STOP_TIMEOUT_MS } from './cleanup-process.ts';
import { LaunchError } from './failure.ts';
import type { Log } from './log.ts';
import { choosePorts, isListening, refuseOccupiedPorts } from './ports.ts';
import { requireSeen, unmetCondition } from './ready.ts';
import type { Watching } from './target.ts';
import { runTask } from './task.ts';
import type { Footprint } from './teardown.ts';

const POLL_MS = 100;

/** A dying server's sockets close a moment before Node reports its exit. */
const DEATH_NOTICE_MS = 500;

/** After a crash, vLLM closes its port at once, and exits only when its workers have. */
const SHUTDOWN_PATIENCE_MS = 15_000;

/** A shell exits with this code when its command was killed by SIGKILL. */
const KILLED_CODE = 137;

interface Running {
  spec: ProcessSpec;
  child: Child;
  /** The ready and required patterns that have been seen. */
  seen: Set<string>;
}

function commandLineOf({ command, container }: ProcessSpec): string {
  return `${command} ${container?.image ?? ''}`;
}

export class Launch {
  readonly spec: ServerSpec;
  readonly startedAt = now();
  /** How far the server has come: whether it was asked for a token, and whether it gave one. */
  stage: 'starting' | 'probed' | 'serving' = 'starting';
  readonly #context: ProcessContext;
  readonly #running: Running[] = [];
  readonly #broken = new AbortController();
  #ports: Record<string, string> = {};
  #releaseStop: (() => void) | undefined;

  constructor(spec: ServerSpec, context: ProcessContext) {
    this.spec = spec;
    this.#context = context;
  }

  /** Aborts with a `LaunchError` as soon as a process ends or logs something forbidden. */
  get broken(): AbortSignal {
    return this.#broken.signal;
  }

  /** The server's variables, not yet expanded, and the ports that were chosen for it. */
  get variables(): Record<string, string> {
    return { ...this.spec.env, ...this.#ports };
  }

  get #environment(): { env: Environment; lookup: Lookup } {
    return environmentFor(this.variables, this.#context);
  }

  /** The model that requests are to name, with any variables in it expanded. */
  get model(): string | undefined {
    return this.spec.model === undefined ? undefined : expand('$MODEL', this.#environment.lookup);
  }

  get logs(): Log[] {
    return this.#running.map(({ child }) => child.log);
  }

  get footprints(): Footprint[] {
    return this.#running.map(({ child }) => child.footprint);
  }

  /** The variables of the server and of each of its processes, which may choose its devices. */
  get environments(): { env: Environment; processEnvs: Environment[] } {
    return {
      env: this.#environment.env,
      processEnvs: this.spec.processes.map(
        (process) => environmentFor({ ...process.env, ...this.#ports }, this.#context).env,
      ),
    };
  }

  get pids(): number[] {
    return this.#running.flatMap(({ child }) => child.pids());
  }

  /** What is left of the start-up timeout, if there is one. */
  get startupLeftMs(): number | undefined {
    const { startupTimeout } = this.spec.connection;
    return startupTimeout && Math.max(1, this.startedAt + startupTimeout - now());
  }

  endpoint(body?: object): Endpoint {
    const { env, lookup } = this.#environment;
    return endpointOf(this.spec, lookup, env, this.#context.secrets, body);
  }

  /** Says where the server's metrics and power are read. */
  watching(): Watching {
    const { metricsUrl, power: command } = this.spec;
    const { lookup } = this.#environment;
    const { env, processEnvs } = this.environments;
    return {
      metricsEndpoint: metricsEndpointOf(
        [metricsUrl ?? []].flat().map((url) => expand(url, lookup)),
        this.endpoint(),
      ),
      power:
        command === undefined
          ? undefined
          : { command, env, processEnvs, folder: this.#context.folder },
    };
  }

  /** Resolves when every process meets its readiness conditions. Call `stop` even if this fails. */
  async start(watch: Watch): Promise<void> {
    const { processes, stop } = this.spec;
    this.#ports = await choosePorts(this.spec);
    if (processes.length > 0)
      await refuseOccupiedPorts(this.spec, this.#environment.lookup, this.endpoint());
    if (stop) {
      const { cleanup, folder } = this.#context;
      this.#releaseStop = await cleanup.assign({ stop, folder, env: this.#environment.env });
    }

    const signal = AbortSignal.any([watch.signal, this.broken]);
    for (const spec of processes) {
      signal.throwIfAborted();
      await this.#waitUntilReady(await this.#startProcess(spec), { ...watch, signal });
    }
  }

  /** Call this whenever the server shows that it works, since the errors in its logs were then harmless. */
  forgetErrors(): void {
    for (const { child } of this.#running) child.log.forgetErrors();
  }

  /** A wrapper script hides the engine's name, so its dialect also says how to stop it. */
  async noteDialect(dialect: DialectName): Promise<void> {
    for (const { spec, child } of this.#running)
      await child.stopBy(stoppingOf(commandLineOf(spec), dialect));
  }

  /** After a failure, this waits to see whether the server is dying. `broken` then says how it did. */
  async awaitBreakage(outer: AbortSignal): Promise<void> {
    if (this.#running.length === 0) return;
    const signal = AbortSignal.any([outer, this.broken]);
    await sleep(DEATH_NOTICE_MS, signal);
    if (this.stage !== 'serving') return;

    const { hostname, port, proxy } = this.endpoint();
    const deadline = now() + SHUTDOWN_PATIENCE_MS;
    while (!signal.aborted && !proxy && !(await isListening(hostname, port))) {
      if (now() >= deadline) this.abandon(this.explainUnresponsive());
      await sleep(POLL_MS, signal);
    }
  }

  /** Marks a server that is still running as broken, so that the next cell gets a new launch. */
  abandon(error: LaunchError): void {
    this.#broken.abort(error);
  }

  /** Call this once the server has generated a token. */
  async checkRequiredLogs(): Promise<void> {
    for (const { spec, child, seen } of this.#running) {
      await requireSeen(spec.logs.require, seen, child.log, `${this.#nameOf(spec)} is up`);
    }
  }

  /**
   * Call this before a trial of the workload. The function that it returns checks the logs
   * afterwards.
   */
  expectLogs(workload: string): () => Promise<void> {
    const checks = this.#running.map(({ spec, child: { log } }) => {
      const patterns = new Map(Object.entries(spec.logs.during)).get(workload) ?? [];
      const seen = new Set<string>();
      for (const pattern of patterns) log.watch(matcherFor(pattern), () => seen.add(pattern));
      return () => requireSeen(patterns, seen, log, `${this.#nameOf(spec)} served ${workload}`);
    });
    return async () => void (await Promise.all(checks.map((check) => check())));
  }

  /**
   * Makes an error that quotes the first log with an error in it. Without one, it quotes the log of
   * the last process, which is the one that takes requests.
   */
  explain(code: string, message: string): LaunchError {
    const { logs } = this;
    return new LaunchError(code, message, logs.find((log) => log.hasError) ?? logs.at(-1));
  }

  explainUnresponsive(seen = ''): LaunchError {
    return this.explain(
      'server-unresponsive',
      `The server is running but stopped serving, so any next cell gets a new one. ${seen}`.trim(),
    );
  }

  /** Ends the processes and runs the stop command. Resolves to a sentence for each problem. */
  async stop(): Promise<string[]> {
    const problems: string[] = [];
    for (const { child } of this.#running.splice(0).reverse()) {
      const left = await child.end();
      if (left.length > 0) problems.push(`After teardown, ${left.join(', ')} could not be ended.`);
    }

    const { name, stop: command, graceMs } = this.spec;
    if (!command || !this.#releaseStop) return problems;
    const task = {
      kind: 'stop',
      title: `${name}.stop`,
      command,
      env: this.variables,
      graceMs,
      timeoutMs: STOP_TIMEOUT_MS,
    };
    // The stop command must run after an interruption too, so its signal never aborts.
    const watch = { signal: new AbortController().signal, onWaiting: () => {} };
    await runTask(task, this.#context, watch).catch((error) => problems.push(messageOf(error)));
    this.#releaseStop();
    return problems;
  }

  #nameOf({ name }: ProcessSpec): string {
    return this.spec.processes.length > 1 ? `The process "${name}"` : 'The server';
  }

  async #startProcess(spec: ProcessSpec): Promise<Running> {
    const { name, processes, graceMs } = this.spec;
    const who = this.#nameOf(spec);
    const seen = new Set<string>();
    const title = processes.length > 1 ? `${name}.${spec.name}` : name;

    const env = { ...spec.env, ...this.#ports };
    const command = { ...spec, title, env, graceMs };
    const prepare = (log: Log): void => {
      for (const pattern of [spec.ready.log ?? [], spec.logs.require].flat()) {
        log.watch(matcherFor(pattern), () => seen.add(pattern));
      }
      for (const pattern of spec.logs.forbid) {
        log.watch(matcherFor(pattern), (line) => {
          const message = `${who} logged "${pattern}", which is forbidden. The line in ${log.name}:\n${log.quotable(line)}`;
          this.#broken.abort(new LaunchError('forbidden-log', message));
        });
      }
    };
    const stopping = stoppingOf(commandLineOf(spec), this.spec.connection.dialect);
    const child = await startChild(command, this.#context, { prepare, stopping });

    void child.ended.then((ending) => {
      const message = `${who} ${this.#describe(ending, child.log)}`;
      this.#broken.abort(new LaunchError('server-exited', message, child.log, ending));
    });
    const running = { spec, child, seen };
    this.#running.push(running);
    return running;
  }

  #describe({ code, signal, description }: Ending, log: Log): string {
    if (signal === 'SIGKILL' || code === KILLED_CODE)
      return `${description}. The kernel may have killed it for lack of memory; see dmesg.`;
    if (code !== 0) return `${description}.`;
    // vLLM exits with 0 after a crash, as does a command that has put its server in the background.
    return this.stage === 'serving' || log.hasError
      ? `stopped by itself, and ${description}.`
      : `${description}. Its command must stay in the foreground.`;
  }

  async #waitUntilReady(
    { spec, child, seen }: Running,
    { signal, onWaiting }: Watch,
  ): Promise<void> {
    for (;;) {
      const state = { lookup: child.lookup, hasLogged: seen.has(spec.ready.log ?? ''), signal };
      const unmet = await unmetCondition(spec.ready, state);
      signal.throwIfAborted();
      if (!unmet) return child.log.forgetErrors();

      if (this.startupLeftMs === 1) {
        const waited = formatDuration(this.spec.connection.startupTimeout ?? 0);
        const message = `${this.#nameOf(spec)} was not ready after ${waited} of waiting for ${unmet}. If it was still loading, raise startup-timeout.`;
        throw new LaunchError('server-not-ready', message, child.log);
      }
      onWaiting(`waiting for ${unmet}`);
      await sleep(POLL_MS, signal);
    }
  }
}
