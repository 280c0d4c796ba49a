/** Tells apart the results that share a cell's name, although its work was redefined between them. */

import { canonicalJson } from '../../core/base/json.ts';
import { excerpt } from '../../core/format/text.ts';
import { differencesBetween } from '../../core/schema/reasons.ts';
import type { CellSettings } from '../../core/schema/settings.ts';
import { describeModels } from '../gates/models.ts';
import { type Entry, haveLikeLengths, perRequest } from '../gates/series.ts';

const MAX_SETTINGS_NAMED = 3;
const MAX_VALUE_LENGTH = 40;

/**
 * The seed is left out, since it only draws another sample of the same workload. An SLO counts if it steers a
 * search, or if `hasSlo` says that the figure at hand depends on it.
 */
export function definitionOf(
  { workload, load, request, search, slo, verify }: CellSettings,
  hasSlo = false,
): Record<'workload' | 'load' | 'request' | 'search' | 'slo' | 'verify', object | undefined> {
  return {
    workload: { ...workload, name: undefined },
    load,
    request: { ...request, timeouts: undefined },
    search,
    slo: search || hasSlo ? slo : undefined,
    verify: verify && { share: verify.share },
  };
}

/** Other tools' results have no settings, so their mean lengths decide. */
export function haveSameDefinition(a: Entry, b: Entry, hasSlo = false): boolean {
  if (describeModels([a, b])) return false;
  const [first, second] = [a.cell.settings, b.cell.settings];
  if (!first || !second) return haveLikeLengths(a.cell, b.cell) !== false;
  if (first === second) return true;
  const [before, after] = [definitionOf(first, hasSlo), definitionOf(second, hasSlo)];
  // Keys are nearly always in the same order, and sorting them for every cell of a store is slow.
  return (
    JSON.stringify(before) === JSON.stringify(after) ||
    canonicalJson(before) === canonicalJson(after)
  );
}

export function modelOf({ run, cell }: Entry): string | undefined {
  return (
    run.provenance.servers?.[cell.server]?.model ??
    cell.imported?.model ??
    cell.trials[0]?.engine.model
  );
}

/** Gives all that `haveSameDefinition` goes by, for `labelsOf`. */
export function factsOf(entry: Entry, hasSlo: boolean): object {
  const { cell } = entry;
  const lengthOf = (side: 'input' | 'output'): number => Math.round(perRequest(cell, side) ?? 0);
  return {
    ...(cell.settings
      ? definitionOf(cell.settings, hasSlo)
      : { lengths: `${lengthOf('input')} in, ${lengthOf('output')} out` }),
    model: modelOf(entry),
  };
}

/** Labels each of several definitions with its own values of the settings in which they differ. */
export function labelsOf(definitions: object[]): string[] {
  const differences = definitions.map((one) => differencesBetween(definitions[0] ?? {}, one));
  const inFirst = new Map<string, string>();
  const values = differences.map((reasons, at) => {
    const own = new Map<string, string>();
    for (const reason of reasons) {
      if (reason.kind !== 'setting' && reason.kind !== 'file') continue;
      // A file is known only by its hash, so its versions are numbered.
      const { from = 'unset', to = 'unset' } =
        reason.kind === 'setting' ? reason : { from: 'version 1', to: `version ${at + 1}` };
      inFirst.set(reason.name, from);
      own.set(reason.name, to);
    }
    return own;
  });
  const labels = values.map((own) =>
    [...inFirst]
      .slice(0, MAX_SETTINGS_NAMED)
      .map(([name, value]) => `${name} ${excerpt(own.get(name) ?? value, MAX_VALUE_LENGTH)}`)
      .join(', '),
  );
  return new Set(labels).size === labels.length
    ? labels
    : labels.map((label, at) => `definition ${at + 1}${label && `: ${label}`}`);
}
