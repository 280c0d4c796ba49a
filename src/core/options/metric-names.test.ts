import { expect, test } from 'vitest';
import { AUDIT } from './audit.ts';
import { GATES } from './gates.ts';
import { parseOptions } from './option.ts';

const parsed = (written) => parseOptions({ ...AUDIT, ...GATES }, written);

test.each(['ttft', 'ttft_ms'])('%s names the same latency in an SLO and in gates', (name) => {
  const written = {
    slo: { [name]: '0.5s' },
    max: { [`${name}.p99`]: '2s' },
    maxRegression: { [`${name}.p50@spike`]: '5%' },
  };
  expect(parsed(written)).toStrictEqual({
    slo: { ttft: 500 },
    max: { 'ttft_ms.p99': 2000 },
    maxRegression: { 'ttft_ms.p50@spike': 0.05 },
  });
});

test.each([
  [{ slo: { ttft: '1s', ttft_ms: '2s' } }, /ttft is given twice/],
  [{ min: { 'e2e.p50': 1, 'e2e_ms.p50': 2 } }, /e2e_ms.p50 is given twice/],
  [{ max: { ttft: '1s' } }, /Write ttft_ms.p99/],
])('%j is refused', (written, message) => {
  expect(() => parsed(written)).toThrow(message);
});
