/** `npm run benchmark [-- NAME…]`. It needs Linux, two idle cores, `cc` and `taskset`. */

import { cpus } from 'node:os';
import { dashboard } from './dashboard.ts';
import { dropIn } from './drop-in.ts';
import { gates } from './gates.ts';
import { overhead } from './overhead.ts';
import { realGates } from './real-gates.ts';
import { withRig } from './rig.ts';
import { starved } from './starved.ts';
import { steps } from './steps.ts';
import { sweep } from './sweep.ts';
import { workloads } from './workloads.ts';

/** Each resolves to whether it met its targets. */
const BENCHMARKS: Record<string, () => Promise<boolean>> = {
  overhead: () => withRig(overhead),
  starved: () => withRig(starved),
  workloads: () => withRig(workloads),
  gates,
  steps,
  'real-gates': realGates,
  dashboard: () => withRig(({ scratch }) => dashboard(scratch)),
  sweep: () => withRig(({ scratch }) => sweep(scratch)),
  'drop-in': () => withRig(dropIn),
};

const names =
  process.argv.length > 2
    ? process.argv.slice(2)
    : Object.keys(BENCHMARKS).filter((name) => name !== 'drop-in');
console.log(`${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.versions.node}`);

for (const name of names) {
  const benchmark = BENCHMARKS[name];
  if (!benchmark) throw new Error(`Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`);
  console.log(`\n${name}`);
  if (!(await benchmark())) process.exitCode = 1;
}
