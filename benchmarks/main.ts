/** `npm run benchmark [-- NAME…]`. It needs Linux, two idle cores, `cc` and `taskset`. */
import { cpus } from 'node:os';
import { overhead } from './overhead.ts';
import { type Rig, withRig } from './rig.ts';
import { starved } from './starved.ts';

const BENCHMARKS: Record<string, (rig: Rig) => Promise<boolean>> = { overhead, starved };

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
console.log(`${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.versions.node}`);

for (const name of names) {
  const benchmark = BENCHMARKS[name];
  if (!benchmark) throw new Error(`Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`);
  console.log(`\n${name}`);
  if (!(await withRig(benchmark))) process.exitCode = 1;
}
