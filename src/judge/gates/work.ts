/** Compares the work that cells' settings ask for, leaving out the server that does it. */

import { canonicalJson } from '../../core/base/json.ts';
import { withoutSecrets } from '../../core/base/known-secrets.ts';
import { splitSecrets } from '../../core/base/secrets.ts';
import { describeReason } from '../../core/format/reasons.ts';
import { differencesBetween } from '../../core/schema/reasons.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
import type { Entry } from './series.ts';

/** Gives a key that is equal for two cells if they ask for the same work. */
export function workOf(settings: CellSettings | undefined, model: string | undefined): string {
  if (!settings) return '';
  const { workload, seed, load, request, search, slo, tokenizer, verify } =
    splitSecrets(settings).visible;
  return canonicalJson({
    workload: { ...workload, name: undefined },
    request: withoutSecrets({ ...request, timeouts: undefined }),
    seed,
    load,
    search,
    slo,
    tokenizer,
    model,
    sentinels: verify?.share,
  });
}

export function workOfEntry({ run, cell }: Entry): string {
  return workOf(cell.settings, run.provenance.servers?.[cell.server]?.model);
}

/** Ramp-up and drain affect two trials about equally if their lengths are within this ratio. */
const MAX_EXTENT_RATIO = 2;

/** Gives the reason why these settings ask for different work, even if their token lengths agree. */
export function describeUnlikeSettings(a: CellSettings, b: CellSettings): string | undefined {
  if (a.request?.api !== b.request?.api)
    return `The APIs differ: ${a.request?.api} and ${b.request?.api}.`;

  if (a.request?.stream !== b.request?.stream)
    return 'One side streams its replies, and the other does not.';
  if (String(a.request?.as_logged) !== String(b.request?.as_logged))
    return 'The sides differ in what they take from their log.';

  if (a.verify?.share !== b.verify?.share)
    return 'The sides differ in verify, whose sentinels add to the load.';

  const shapeOf = ({ workload, search }: CellSettings): object => ({
    ...workload,
    name: undefined,
    session_header: undefined,
    limits: search && { max: search.max, min: search.min },
  });
  const [difference] = differencesBetween(shapeOf(a), shapeOf(b)).map(describeReason);
  if (difference) return `The workloads differ (${difference}).`;

  const extent = (['requests', 'duration_ms', 'warmup', 'stagger_ms'] as const).find((key) => {
    const both = [a.load[key], b.load[key]].filter((value) => value !== undefined);
    return Math.max(...both) > MAX_EXTENT_RATIO * Math.min(...both);
  });
  return extent && `The loads differ (${extent}: ${a.load[extent]} → ${b.load[extent]}).`;
}
