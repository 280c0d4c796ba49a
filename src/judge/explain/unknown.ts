import type { Unknown } from '../../core/schema/explanation.ts';

/** Says that `what` is unknown, unless both sides have it. */
export function lacking(what: Unknown['what'], baseline: unknown, candidate: unknown): Unknown[] {
  if (baseline && candidate) return [];
  if (!baseline && !candidate) return [{ what }];
  return [{ what, side: baseline ? 'candidate' : 'baseline' }];
}
