/** Whether `--verify` leaves a sound server alone, catches a rare fault, and leaves the figures as they were. */

import { join } from 'node:path';
import { range, sumBy } from 'es-toolkit';
import { seededRandom } from '../src/core/base/random.ts';
import { valueAt } from '../src/core/schema/metrics.ts';
import type { Run } from '../src/core/schema/run.ts';
import { type BenchOptions, bench } from '../src/index.ts';
import { type Client, tokendyno } from './clients.ts';
import { SMOL, TINY, withLlama } from './llama.ts';
import { faultUnderLoad, startProxy } from './proxy.ts';
import { median, type Reading, type Rig, target } from './rig.ts';

const RUNS = Number(process.env.TOKENDYNO_ROUNDS ?? 20);

async function runsOf(options: BenchOptions): Promise<Run[]> {
  const runs: Run[] = [];
  for (const seed of range(RUNS)) runs.push(await bench({ ...options, seed, verify: true }));
  return runs;
}

function describe(runs: Run[], exitCode: number): { count: number; figure: string } {
  const found = runs.flatMap(({ cells }) => cells[0]?.trials[0]?.verification ?? []);
  const count = runs.filter((run) => run.exit_code === exitCode).length;
  const [judged, swapped, wrong] = (['judged', 'swapped', 'wrong'] as const).map((name) =>
    sumBy(found, ({ sentinels }) => sentinels[name]),
  );
  for (const run of runs) if (run.exit_code !== exitCode) console.log(run.reason);
  return {
    count,
    figure: `${count} of ${RUNS}; of ${judged} sentinels, ${swapped} were ties and ${wrong} wrong`,
  };
}

/** Quantised weights move the most with the batch, and twice as many users as slots keep every slot full. */
export async function verifySound({ scratch }: Rig): Promise<boolean> {
  const load = {
    scenario: 'D(48,12)',
    concurrency: 8,
    requests: 32,
    verifyShare: '25%',
    out: scratch,
  };
  const runs = await withLlama(join(SMOL, 'q8_0.gguf'), '-t 2 -c 2048 -np 4', (url) =>
    runsOf({ ...load, url }),
  );
  const { count, figure } = describe(runs, 0);
  return target('SmolLM2 at full load passes every time', figure, count === RUNS);
}

/** The server's second tier is off, since searching it gets slower with each of these 80,000 prompts. */
export async function verifyFaulty({ scratch }: Rig): Promise<boolean> {
  const load = { scenario: 'D(64,8)', concurrency: 16, requests: 2000, out: scratch };
  const met: boolean[] = [];
  await withLlama(TINY, '-t 1 -c 8192 -np 16 --cache-ram 0', async (upstream) => {
    for (const fault of ['swap', 'corrupt'] as const) {
      const { url, close } = await startProxy(
        upstream,
        faultUnderLoad(fault, 8, seededRandom(fault)),
      );
      const { count, figure } = describe(await runsOf({ ...load, url }).finally(close), 1);
      met.push(
        target(`a ${fault} of one reply in 20 fails 19 times in 20`, figure, count >= 0.95 * RUNS),
      );
    }
  });
  return met.every(Boolean);
}

export async function verifyCost(rig: Rig): Promise<boolean> {
  const plain = tokendyno();
  const verifying: Client = { ...plain, wordsFor: (job) => [...plain.wordsFor(job), '--verify'] };
  const [without, withVerify]: [Reading[], Reading[]] = [[], []];
  const load = { streams: 500, requests: 5000, warmup: 500 };
  for (const _ of range(Math.min(5, RUNS))) {
    without.push(await rig.measure(plain, load));
    withVerify.push(await rig.measure(verifying, load));
  }
  console.log(withVerify[0]?.cell.trials?.[0]?.verification?.message);
  return ['output_tokens_per_s', 'ttft_ms.mean']
    .map((metric) => {
      const [before = 0, after = 0] = [without, withVerify].map((readings) =>
        median(readings.map(({ cell }) => valueAt(cell, metric) ?? Number.NaN)),
      );
      const figure = `${before.toFixed(2)} without and ${after.toFixed(2)} with`;
      return target(`${metric} changes by under 2%`, figure, Math.abs(after / before - 1) < 0.02);
    })
    .every(Boolean);
}
