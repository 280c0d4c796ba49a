/** Keeps a load on the process's clock, where the user or the cell's other trials ask for that. */

import { UsageError } from '../../core/base/errors.ts';
import type { Environment } from '../../core/base/variables.ts';
import type { Target } from '../server/target.ts';

/** The kernel's clock cannot be forced, since it is used wherever it can be. */
export function forcesProcessClock({ TOKENDYNO_CLOCK: given }: Environment): boolean {
  if (given && given !== 'process')
    throw new UsageError(
      `TOKENDYNO_CLOCK: ${JSON.stringify(given)} cannot be forced. Set it to "process", or unset it to use the kernel's clock where there is one.`,
    );
  return given === 'process';
}

export function onProcessClock(target: Target): Target {
  return { ...target, wire: { ...target.wire, clock: 'process' } };
}
