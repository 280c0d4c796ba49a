/** Keeps a trial from sending text that the server may hold, where a cache hit would go unseen. */

import { type Controls, remarkerOf } from '../../core/schema/events.ts';
import type { Repetition } from '../audit/cache.ts';
import { ENGINES } from '../engines/engines.ts';
import { countsCacheHits } from '../metrics/cache-counters.ts';
import type { Target } from '../server/target.ts';
import { scrape } from '../transport/prometheus.ts';
import type { Workload } from '../workload/outline.ts';

interface Sending {
  target: Target;
  workload: Workload;
  isTagged: boolean;
  salt?: string;
}

const told = new WeakSet<Workload>();

function sendsRows({ settings, privateTexts }: Workload): boolean {
  return Boolean((settings.dataset ?? settings.mix) && privateTexts);
}

/**
 * A single load sends a dataset's rows as they are written, though an earlier run may have sent them
 * too. That is safe only if the audit would see the hits.
 */
export async function needsTag(
  { target, workload, isTagged }: Sending,
  signal: AbortSignal,
): Promise<boolean> {
  if (isTagged) return true;
  const { engine, reportsCached, metricsEndpoint } = target;
  if (!sendsRows(workload) || !ENGINES[engine.dialect].cachesPrompts || reportsCached) return false;
  const found = metricsEndpoint && (await scrape(metricsEndpoint, signal).catch(() => undefined));
  return !countsCacheHits(found);
}

/** A log's user expects its bodies to be sent as they are, and is told once if they are not. */
export function announceTag({ workload }: Sending, isTagged: boolean, controls: Controls): void {
  const { kinds, settings } = workload;
  const isChanged =
    isTagged && !settings.verbatim && sendsRows(workload) && kinds.some(({ logged }) => logged);
  if (!isChanged || told.has(workload)) return;
  told.add(workload);
  remarkerOf(controls)(
    `Changed: each prompt of ${settings.name} opens with a tag of three tokens, since the server's cache may hold it from before. Turn that off with verbatim.`,
  );
}

export function repetitionIn({ workload, isTagged, salt }: Sending): Repetition | undefined {
  if (sendsRows(workload) && workload.settings.verbatim) return 'verbatim';
  if (sendsRows(workload) && !isTagged) return 'untagged';
  return salt === undefined ? undefined : 'salt';
}
