/** Executes a bisection's plans in a store of their own, and takes over the runs of one that was killed. */

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { BISECT_FILE, BISECT_FOLDER, type Bisection } from '../../../core/schema/bisection.ts';
import { type RunEvent, remarkerOf } from '../../../core/schema/events.ts';
import { hashOf } from '../../../core/schema/fingerprint.ts';
import { machineOf, type Run } from '../../../core/schema/run.ts';
import type { RunPlan } from '../../../core/schema/run-plan.ts';
import { damageOf } from '../../../core/store/checksum.ts';
import { readPlan } from '../../../core/store/plans.ts';
import { readStore } from '../../../core/store/read.ts';
import { createStore, saveFile } from '../../../core/store/run-folder.ts';
import { type RunContext, withRunContext } from '../../context.ts';
import { runPlan } from '../../execute/run-plan.ts';
import type { Work } from './plans.ts';

export class BisectionRuns {
  /** It lies below the user's store, so that history and stored baselines never see its runs. */
  readonly store: string;
  readonly runs: Run[] = [];
  readonly #context: RunContext;
  /** The runs that the store already held, by the names of their plans. */
  readonly #earlier = new Map<string, Run>();

  private constructor(store: string, context: RunContext) {
    this.store = store;
    this.#context = context;
    const warn = remarkerOf(context);
    for (const { run, folder } of existsSync(store) ? readStore(store, warn) : []) {
      const damage = damageOf(() => {
        const name = readPlan(folder)?.plan.name;
        if (name && !this.#earlier.has(name)) this.#earlier.set(name, run);
      });
      if (damage) warn(damage);
    }
    if (this.#earlier.size > 0)
      context.emit({ kind: 'bisect-resumed', store, runs: this.#earlier.size });
  }

  /** Continues the unfinished bisection of the same commits, work and hardware, if there is one. */
  static async open(
    good: string,
    bad: string,
    { plan, servers }: Work,
    context: RunContext,
  ): Promise<BisectionRuns> {
    const { host } = await context.provenanceOf(plan.folder);
    const key = hashOf([
      plan.name,
      plan.repeats,
      machineOf(host),
      servers.map(({ cells, checks }) => [cells, checks]),
    ]);
    const name = [good, bad, key].map((hash) => hash.slice(0, 7)).join('-');
    createStore(plan.out);
    for (let attempt = 1; ; attempt++) {
      const store = join(plan.out, BISECT_FOLDER, `${name}-${attempt}`);
      if (!existsSync(join(store, BISECT_FILE))) return new BisectionRuns(store, context);
    }
  }

  /** Rejects with the signal's reason if the run was interrupted. */
  async run(plan: RunPlan, step: Extract<RunEvent, { kind: 'bisect-step' }>): Promise<Run> {
    const name = ['bisect', this.runs.length, step.purpose, ...step.commits].join(' ');
    let run = this.#earlier.get(name);
    if (run?.status !== 'complete') {
      this.#context.emit(step);
      const own = { ...plan, name, out: this.store, resume: run && join(this.store, run.id) };
      // A context holds the start time, findings and sources of one run, so each run gets its own.
      ({ run } = await withRunContext(this.#context, (context) => runPlan(own, context)));
    }
    this.runs.push(run);
    this.#context.signal.throwIfAborted();
    return run;
  }

  finish({ run, ...result }: Bisection): void {
    const text = JSON.stringify({ ...result, run: run?.id }, null, 2);
    saveFile({ id: '', path: this.store }, BISECT_FILE, `${text}\n`);
  }
}
