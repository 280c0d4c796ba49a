/** Names the points of a workload or request that was redefined, so that no curve joins different work. */

import { memoize } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { canonicalJson } from '../../core/base/json.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
import { definitionOf, labelsOf } from '../../judge/history/definitions.ts';
import type { Point } from './points.ts';

interface Defined {
  point: Point;
  settings?: CellSettings;
}

/**
 * A workload is shared by the servers of a chart, so each of its definitions gets a chart. A request may be a
 * server's own, so each of its definitions gets a curve. `all` are newest first.
 */
export function withVariantsNamed(all: Defined[]): Point[] {
  const workloads = variantsOf(all, 'workload', ({ workload }) => workload);
  const requests = variantsOf(all, 'request', ({ suite, server, workload }) =>
    JSON.stringify([suite, server, workload]),
  );
  return all.map(({ point }) => {
    const [variant, request] = [workloads.get(point), requests.get(point)];
    if (!variant && !request) return point;
    return {
      ...point,
      workload: variant ? `${point.workload} (${variant.label})` : point.workload,
      isRedefined: (variant && !variant.isLatest) || undefined,
      request: request?.label,
    };
  });
}

/** Labels the points of each group in which this part of the settings has several definitions. */
function variantsOf(
  all: Defined[],
  part: 'workload' | 'request',
  groupOf: (point: Point) => string,
): Map<Point, { label: string; isLatest: boolean }> {
  const read = memoize((settings: CellSettings) => {
    const definition = definitionOf(settings)[part] ?? {};
    return { definition, key: canonicalJson(definition) };
  });
  const defined = all
    .toReversed()
    .flatMap(({ point, settings }) => (settings ? { point, ...read(settings) } : []));
  return new Map(
    [...groupBy(defined, ({ point }) => groupOf(point)).values()].flatMap((group) => {
      const variants = [...groupBy(group, ({ key }) => key).values()];
      if (variants.length < 2) return [];
      const labels = labelsOf(variants.map(([{ definition }]) => definition));
      return variants.flatMap((same, at) =>
        same.map(({ point, key }) => {
          const variant = { label: String(labels[at]), isLatest: key === group.at(-1)?.key };
          return [point, variant] as const;
        }),
      );
    }),
  );
}
