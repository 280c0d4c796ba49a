/** The names that reports and messages give to loads, cells and checks. Code compares ids instead. */

import type { CheckIdentity, ParityMode } from '../schema/checks.ts';
import type { CellName } from '../schema/comparison.ts';
import type { Load } from '../schema/settings.ts';

export function describeLoad({ concurrency, rate, speed, search, shape, unknown }: Load): string {
  if (unknown) return 'unknown load';
  if (search) return `highest ${search}`;
  if (shape) return `stages to ${describeLoad({ concurrency, rate })}`;
  const users = concurrency && `c=${concurrency}`;
  return (
    [rate && `${rate}/s`, speed && `${speed}x speed`, users].filter(Boolean).join(' ') ||
    'all at once'
  );
}

export function describeCell(cell: CellName): string {
  return `${cell.server} ${cell.workload} ${describeLoad(cell.load)}`;
}

export function describeMode(
  mode: Pick<ParityMode, 'batch_size' | 'concurrency' | 'streamed' | 'cache'>,
): string {
  if (mode.cache || mode.streamed) return mode.cache ?? 'streamed';
  return mode.concurrency > 1 ? `${mode.concurrency} at once` : `batch of ${mode.batch_size}`;
}

export function describeCheck({ server, kind, name }: Omit<CheckIdentity, 'fingerprint'>): string {
  return `${server} ${kind} ${name}`;
}
