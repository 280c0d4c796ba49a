import { expect, test } from 'vitest';
import { outcomeOf } from '../../core/stats/search.ts';
import { pointOf } from './search.ts';

test.each([
  ['met', [], 100, 0],
  ['missed', [], 900, 0],
  ['missed', [], 100, 0.5],
  ['unsettled', ['rate-missed'], 100, 0],
  ['unsettled', ['rate-missed'], 900, 0],
  ['unsettled', ['client-bound'], 100, 0],
  ['unsettled', ['client-bound'], 900, 0.5],
  ['missed', ['failed-requests', 'rate-missed'], 100, 0],
  ['met', ['server-busy'], 100, 0],
  ['unsettled', ['server-busy'], 900, 0],
])(
  'a load is %s with %j, a TTFT of %i of 600 and a growth of %d',
  (outcome, codes, p99, growth) => {
    const findings = codes.map((code) => ({ code, severity: 'suspect' }));
    const limits = { max: { 'ttft_ms.p99': 600 }, min: {} };
    const point = pointOf(16, { findings, metrics: { ttft_ms: { p99 } } }, limits, growth);
    expect(outcomeOf(point)).toBe(outcome);
  },
);
