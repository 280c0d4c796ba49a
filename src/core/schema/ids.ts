/** Ids for maps and sets. They leave out the fingerprint, so a cell keeps its id when its settings change. */

import type { CheckIdentity } from './checks.ts';
import type { CellName } from './comparison.ts';
import type { Load } from './settings.ts';

export function loadId({ concurrency, rate, speed, search, shape }: Load): string {
  return JSON.stringify([concurrency, rate, speed, search, ...(shape ? [shape] : [])]);
}

export function cellId({ server, workload, load }: CellName): string {
  return JSON.stringify([server, workload, loadId(load)]);
}

export function checkId({ server, kind, name }: Omit<CheckIdentity, 'fingerprint'>): string {
  return JSON.stringify({ server, kind, name });
}
