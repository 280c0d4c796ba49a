/** Knows the files that AIPerf 0.13 writes beside and below its summary, which are no results of their own. */

import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { JsonObject } from '../../core/base/json.ts';
import { objectsAt, textAt } from './fields.ts';

export const PHASE_MANIFEST = 'phase_manifest.json';

/** AIPerf and genai-perf write these files beside a summary. */
const EXTRAS =
  /^(inputs|outputs|run_config|(server_metrics|gpu_telemetry|accuracy)_export|profile_export_(raw|network_latency|aiperf_timeslices))\.jsonl?$/;

/** With `--profile-export-prefix NAME`, the summary is `NAME.json`, and the other files end in these. */
const PREFIXED =
  /(\.jsonl|_(raw|timeslices|gpu_telemetry|server_metrics|accuracy|network_latency)\.jsonl?)$/;

/** These describe several runs, each of which has a summary in a folder of its own. */
const ACROSS_RUNS =
  /^(profile_export_aiperf_(aggregate|collated|sweep)|sweep_manifest|search_history|sampling_design)\.json$/;

/** These are a phase's files, other than its summary. */
const PHASE_EXTRAS = ['gpu_telemetry.json', 'server_metrics.json'];

/** Returns the names of the phases that are no warm-ups. */
export function measuredPhasesIn(manifest: JsonObject | undefined): string[] {
  return objectsAt(manifest, 'phases')
    .filter(({ phase_kind }) => phase_kind !== 'warmup')
    .flatMap((phase) => textAt(phase, 'phase_name') ?? []);
}

/**
 * Whether a search of `folder` leaves out the file `name`. `namesBeside` are the files of its own
 * folder, and `read` gives the object in a file, if it holds one.
 */
export function accompaniesAiperf(
  folder: string,
  name: string,
  namesBeside: string[],
  read: (path: string) => JsonObject | undefined,
): boolean {
  const file = basename(name);
  const home = join(folder, dirname(name));
  if (file === PHASE_MANIFEST || ACROSS_RUNS.test(file)) return true;

  const manifest = join(home, '../..', PHASE_MANIFEST);
  if (basename(dirname(home)) === 'phases' && existsSync(manifest)) {
    // The summary of the whole stands for its phases, if the search finds it too.
    const isCovered = name.split('/').length > 2 && existsSync(join(home, '../..', file));
    const isWarmUp = objectsAt(read(manifest), 'phases').some(
      (phase) => phase.phase_name === basename(home) && phase.phase_kind === 'warmup',
    );
    return isCovered || isWarmUp || PHASE_EXTRAS.includes(file);
  }

  const isSummary = (other: string): boolean =>
    /^profile_export_(aiperf|genai_perf)\.json$/.test(basename(other)) ||
    (other.endsWith('.json') && read(join(folder, other))?.aiperf_version !== undefined);
  if (EXTRAS.test(file))
    return namesBeside.some((other) => !EXTRAS.test(basename(other)) && isSummary(other));
  const summary = name.replace(PREFIXED, '.json');
  return summary !== name && namesBeside.includes(summary) && isSummary(summary);
}
