/** The knee of a simulator whose capacity follows from its settings, by a ramp and by a sweep. */

import { once } from 'node:events';
import type { Readable } from 'node:stream';
import type { Run } from '../src/core/schema/run.ts';
import { SERVER_CORE } from './meter.ts';
import { CLI, pinned, type Rig, target } from './rig.ts';

/** Twelve requests share a step of 10 ms, and each takes 20 steps. */
const SIM = [
  '--max-batch',
  12,
  '--decode',
  '10ms',
  '--decode-per-request',
  '0ms',
  '--prefill',
  '0ms',
];
const CAPACITY = { concurrency: 12, rate: 60 };

const LOADS = [
  ['--stages', '40s:10..120'],
  ['--stages', '30s:1..40', '--stage-unit', 'concurrency'],
  ['--rate', '20,40,80,120', '--duration', '5s'],
  ['--concurrency', '2..32', '--duration', '4s'],
];

export async function knee({ run }: Rig): Promise<boolean> {
  const sim = pinned(SERVER_CORE, [process.execPath, CLI, 'sim', '--port', 0, '--json', ...SIM]);
  try {
    const { url } = JSON.parse(String(await once(sim.stdout as Readable, 'data')));
    const met: boolean[] = [];
    for (const load of LOADS) {
      const { stdout } = await run([
        process.execPath,
        CLI,
        'bench',
        '--json',
        '--url',
        url,
        '--scenario',
        'D(20,20)',
        ...load,
      ]);
      const { knees = [], cells }: Run = JSON.parse(stdout);
      const { by = 'rate', load: found = Number.NaN } = knees[0] ?? {};
      const figure = `${found} of ${CAPACITY[by]}; ${cells.map(({ requests, verdict }) => `${requests.sent} sent, ${verdict}`).join('; ')}`;
      met.push(
        target(`${load.join(' ')} within 10%`, figure, Math.abs(found / CAPACITY[by] - 1) <= 0.1),
      );
    }
    return met.every(Boolean);
  } finally {
    sim.kill();
  }
}
