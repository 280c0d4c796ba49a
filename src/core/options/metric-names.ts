/** A latency has two spellings, `ttft` and `ttft_ms`. An SLO and a gate take both, and each stores its own. */

import type * as z from 'zod';
import { DISTRIBUTIONS, partsOfAddress } from '../schema/metrics.ts';

/** Turns `ttft.p99` into `ttft_ms.p99`, and leaves any other address as it is. */
export function withUnit(address: string): string {
  const { name } = partsOfAddress(address);
  return Object.hasOwn(DISTRIBUTIONS, `${name}_ms`) ? address.replace(name, `${name}_ms`) : address;
}

/** Gives a transform that respells a map's keys, and refuses two spellings of one key. */
export function respelt<Value>(
  spell: (key: string) => string,
): (written: Record<string, Value>, context: z.RefinementCtx) => Record<string, Value> {
  return (written, context) => {
    const entries = new Map<string, Value>();
    for (const [key, value] of Object.entries(written)) {
      const name = spell(key);
      if (entries.has(name))
        context.addIssue({
          code: 'custom',
          path: [key],
          message: `${name} is given twice, with and without _ms. Keep one.`,
        });
      entries.set(name, value);
    }
    return Object.fromEntries(entries);
  };
}
