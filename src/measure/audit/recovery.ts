/** The audit rule about a server that did not come back from a spike. */

import { formatDuration } from '../../core/format/numbers.ts';
import { timed } from '../../core/schema/stages.ts';
import { spikesIn } from '../metrics/recovery.ts';
import type { AuditContext, AuditRule } from './rule.ts';

/** The measurement is sound, so this is a note. A gate on `recovery_s` cannot pass without the figure. */
export function notRecovered({ settings: { load } }: AuditContext): AuditRule {
  return {
    conclude({ stages = {}, requests }) {
      const spike = spikesIn(timed(load.stages ?? [])).find(
        ({ after }) => stages[after.name]?.metrics.recovery_s === undefined,
      );
      if (!spike || requests.ok === 0) return undefined;
      const { before, after, untilMs } = spike;
      const watchedMs = Math.min(untilMs, load.duration_ms ?? 0) - after.startMs;
      return {
        code: 'not-recovered',
        severity: 'note',
        message: `In the ${formatDuration(watchedMs)} after the spike, latencies were not seen to come back to those of stage ${before.name}, so there is no time to recover. Make stage ${after.name} longer, or the spike smaller.`,
      };
    },
  };
}
