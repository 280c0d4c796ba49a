import { expect, test } from 'vitest';
import { LOAD } from '../../core/options/load.ts';
import { parseOptions } from '../../core/options/option.ts';
import { resolveSettings } from '../../core/options/resolve.ts';
import { valueAt } from '../../core/schema/metrics.ts';
import { Assessment } from '../audit/assessment.ts';
import { dueTimesMs } from '../load/shapes/arrivals.ts';

const WORKLOAD = { settings: { name: 'D(10,1)' }, turns: 1, kinds: [{ uses: [] }] };

/** One server takes 20 ms for each request, in their order, so it serves 50 a second. */
function queueUnder(stages) {
  const [settings] = resolveSettings(
    WORKLOAD,
    parseOptions(LOAD, { stages, arrivals: 'constant' }),
    {},
  );
  const assessment = new Assessment({ settings, engine: { ignore_eos: true, template_tokens: 0 } });
  let freeMs = 0;
  for (const [conversation, due_ms] of [...dueTimesMs(settings.load, 0)].entries()) {
    freeMs = Math.max(freeMs, due_ms) + 20;
    const times = {
      due_ms,
      written_ms: due_ms,
      ttft_ms: freeMs - due_ms,
      e2e_ms: freeMs - due_ms,
      gaps_us: [],
    };
    const counts = {
      planned: { input: 10, output: 1 },
      tokens: { input: 10, output: 1, source: 'usage' },
    };
    assessment.add({ conversation, turn: 0, status: 'ok', ...times, ...counts });
  }
  return assessment.conclude();
}

test('after a spike, the time to recover is that which the backlog takes to clear', () => {
  // The spike leaves 500 requests behind, and 40 a second are spare.
  const measured = queueUnder('30s:10,spike=10s:100,after=60s:10');
  expect(measured.metrics.recovery_s).toBeCloseTo(12.5, 0);
  expect(measured.verdict).toBe('valid');
  expect(valueAt(measured, 'sent_per_s@spike')).toBeCloseTo(100, 0);
  expect(valueAt(measured, 'requests_per_s@spike')).toBeCloseTo(50, 0);
  expect(valueAt(measured, 'ttft_ms.max@1')).toBeCloseTo(20);
  expect(valueAt(measured, 'recovery_s@after')).toBe(measured.metrics.recovery_s);
  expect(measured.slices.at(-1)).toMatchObject({ to_s: 100, load: 10 });
});

test('a server that is still behind at the end has no time to recover', () => {
  const { metrics, findings } = queueUnder('30s:10,10s:100,5s:10');
  expect(metrics.recovery_s).toBeUndefined();
  expect(findings.map(({ code }) => code)).toEqual(['not-recovered']);
  expect(queueUnder('30s:10,10s:40,30s:10').metrics.recovery_s).toBe(0);
});

test('a ramp names the capacity as its knee, and is no drift', () => {
  const { metrics, verdict } = queueUnder('30s:10,2m:10..100,30s:10');
  expect([Math.round(metrics.knee_rate_per_s), verdict]).toEqual([50, 'valid']);
  expect(queueUnder('2m:10..45').metrics.knee_rate_per_s).toBeUndefined();
});

test('a gate on a stage that the load lacks is refused', () => {
  const gates = { max: { 'ttft_ms.p99@spike': 5 } };
  expect(() =>
    resolveSettings(WORKLOAD, parseOptions(LOAD, { stages: '1s:1,peak=1s:9' }), { gates }),
  ).toThrow('a gate is on ttft_ms.p99@spike, and this load has only 1, peak.');
});
