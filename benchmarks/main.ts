/** `npm run benchmark [-- NAME…]`. It needs Linux, two idle cores, `cc` and `taskset`. */

import { cpus } from 'node:os';
import { against } from './against.ts';
import { agreement } from './agreement.ts';
import { bisect } from './bisect.ts';
import { dashboard } from './dashboard.ts';
import { distance } from './distance.ts';
import { dropIn } from './drop-in.ts';
import { faults } from './faults.ts';
import { gates } from './gates.ts';
import { healthy } from './healthy.ts';
import { knee } from './knee.ts';
import { overhead } from './overhead.ts';
import { peers } from './peers.ts';
import { withRig } from './rig.ts';
import { scale } from './scale.ts';
import { sessionsAtScale, sessionsBeside } from './sessions.ts';
import { starved } from './starved.ts';
import { steps } from './steps.ts';
import { sweep } from './sweep.ts';
import { verifyCost, verifyFaulty, verifySound } from './verify.ts';
import { vllmAgreement } from './vllm-agreement.ts';
import { whole } from './whole.ts';
import { workloads } from './workloads.ts';

/** Each resolves to whether it met its targets. */
const BENCHMARKS: Record<string, () => Promise<boolean>> = {
  overhead: () => withRig(overhead),
  peers: () => withRig(peers),
  whole: () => withRig(whole, { ttftMs: 1 }),
  sessions: () => withRig(sessionsBeside),
  'sessions-scale': () => withRig(sessionsAtScale),
  knee: () => withRig(knee),
  faults: () => withRig(faults),
  agreement: () => withRig(agreement),
  'vllm-agreement': () => withRig(vllmAgreement),
  'drop-in': () => withRig(dropIn),
  scale,
  starved: () => withRig(starved),
  workloads: () => withRig(workloads),
  sweep: () => withRig(({ scratch }) => sweep(scratch)),
  dashboard: () => withRig(({ scratch }) => dashboard(scratch)),
  gates,
  steps,
  against,
  bisect,
  healthy,
  'verify-sound': () => withRig(verifySound),
  'verify-faulty': () => withRig(verifyFaulty),
  'verify-cost': () => withRig(verifyCost),
  distance: () => withRig(({ scratch }) => distance(scratch)),
};

// Clients are in process groups of their own, and are ended on exit.
process.on('SIGINT', () => process.exit(130));

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
console.log(`${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.versions.node}`);

for (const name of names) {
  const benchmark = BENCHMARKS[name];
  if (!benchmark) throw new Error(`Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`);
  console.log(`\n${name}`);
  if (!(await benchmark())) process.exitCode = 1;
}
