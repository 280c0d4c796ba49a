/** What a large sweep costs the machine that submits it: planning its jobs, and merging their results. */

import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { groupBy } from '../src/core/base/collections.ts';
import { identityOf, type Run, type Trial } from '../src/core/schema/run.ts';
import { keyInName, keyOf, saveAttempt } from '../src/core/store/attempts.ts';
import { readPlan } from '../src/core/store/plans.ts';
import { attemptNamesIn, copyInto, type RunFolder } from '../src/core/store/run-folder.ts';
import { collect } from '../src/integrations/slurm/collect.ts';
import { saveReceipt } from '../src/integrations/slurm/manifest.ts';
import type { Scheduler } from '../src/integrations/slurm/scheduler.ts';
import { slurm } from '../src/integrations/slurm/slurm.ts';
import { statusOf } from '../src/integrations/slurm/status.ts';
import { submit } from '../src/integrations/slurm/submit.ts';
import { withRunContext } from '../src/run/context.ts';
import { CLI, target } from './rig.ts';

const SERVER = { command: 'tokendyno sim --port "$PORT" --decode 1ms' };
const CELLS_PER_SERVER = 10;

/** It writes Slurm's scripts and runs none, since the jobs' own time is not what is measured. */
const scheduler: Scheduler = {
  ...slurm({}),
  submit: async ({ jobs }) => jobs.map((job) => ({ id: String(job) })),
  statesOf: async () => new Map(),
};

function writeSuite(scratch: string, rows: number, concurrency: number[]): string {
  const file = join(scratch, `sweep-${rows}.yaml`);
  const matrix = { ROW: Array.from({ length: rows }, (_, row) => row) };
  const suite = {
    servers: { sim: { ...SERVER, matrix } },
    workloads: { chat: { scenario: 'D(100,16)' } },
    load: { concurrency, requests: 100 },
  };
  writeFileSync(file, JSON.stringify(suite));
  return file;
}

/** One real trial, which stands for that of every cell. */
function measureSample(scratch: string): { run: Run; folder: RunFolder } {
  const args = [CLI, 'run', writeSuite(scratch, 1, [8]), '--json', '--out', scratch];
  const run: Run = JSON.parse(String(execFileSync(process.execPath, args, { stdio: 'pipe' })));
  return { run, folder: { id: run.id, path: join(scratch, run.id) } };
}

async function timed<Result>(work: () => Promise<Result>): Promise<[Result, number]> {
  const startedAt = performance.now();
  return [await work(), (performance.now() - startedAt) / 1000];
}

export async function sweep(scratch: string): Promise<boolean> {
  const sample = measureSample(scratch);
  const trial = sample.run.cells[0]?.trials[0] as Trial;
  const controls = { signal: new AbortController().signal, env: process.env, emit() {} };

  const secondsFor = async (cells: number): Promise<number> => {
    const loads = Array.from({ length: CELLS_PER_SERVER }, (_, at) => at + 1);
    const file = writeSuite(scratch, cells / CELLS_PER_SERVER, loads);
    const [dispatched, planningS] = await timed(() =>
      withRunContext(controls, (context) =>
        submit(file, { out: join(scratch, 'sweeps') }, scheduler, context),
      ),
    );

    const { folder, manifest } = dispatched;
    copyInto(folder, sample.folder, trial.records);
    for (const server of readPlan(folder)?.plan.servers ?? []) {
      for (const cell of server.cells)
        saveAttempt(folder, { cell: identityOf(cell), round: 1, trial, isWhole: true });
    }
    const names = groupBy(attemptNamesIn(folder), keyInName);
    for (const job of manifest.jobs) {
      const attempts = job.keys.flatMap((key) => names.get(key) ?? []);
      saveReceipt(folder, job, { host: sample.run.provenance.host, findings: [], attempts });
    }

    const [{ run }, mergingS] = await timed(async () =>
      withRunContext(controls, async (context) =>
        collect(dispatched, await statusOf(dispatched, scheduler), context),
      ),
    );
    const merged = new Set(run.cells.filter(({ trials }) => trials.length === 1).map(keyOf));
    if (merged.size !== cells) throw new Error(`${merged.size} of ${cells} cells were merged.`);
    console.log(
      `${cells} cells in ${manifest.jobs.length} jobs: planning ${planningS.toFixed(2)} s, merging with all reports ${mergingS.toFixed(2)} s`,
    );
    return planningS + mergingS;
  };

  const [quarter, whole, double] = [
    await secondsFor(2500),
    await secondsFor(10_000),
    await secondsFor(20_000),
  ];
  const perThousand = [quarter / 2.5, whole / 10, double / 20];
  return [
    target('10,000 cells in under 10 s', `${whole.toFixed(1)} s`, whole < 10),
    target(
      'a thousand cells cost no more in a larger sweep, within a quarter',
      `${perThousand.map((seconds) => seconds.toFixed(2)).join(', ')} s`,
      double / 20 < 1.25 * Math.min(...perThousand),
    ),
  ].every(Boolean);
}
