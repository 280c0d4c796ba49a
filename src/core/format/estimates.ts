import type { Estimate } from '../schema/checks.ts';

/** Divergences span several orders of magnitude, so they keep two significant digits. */
export function formatKl(nats: number): string {
  return nats < 5e-7 ? '0' : String(Number(nats.toPrecision(2)));
}

export function formatShare(share: number): string {
  return `${Number((100 * share).toFixed(1))}%`;
}

export function describeInterval(
  { interval }: Estimate,
  format: (value: number) => string,
): string {
  return interval?.map(format).join(' to ') ?? '-';
}

export function describeEstimate(estimate: Estimate, format: (value: number) => string): string {
  const range = estimate.interval ? ` (${describeInterval(estimate, format)})` : '';
  return format(estimate.value) + range;
}
