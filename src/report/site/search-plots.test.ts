import { expect, test } from 'vitest';
import { searchPlotsOf } from './search-plots.ts';

const SLO = { slo: { ttft_ms: 500 }, search: { max: {}, min: { slo_met_percent: 99 } } };

const cellOf = (settings, ...rounds) => ({
  settings,
  trials: rounds.map((points, at) => ({ round: at + 1, search: { points } })),
});

test("a search by its SLO draws the SLO's latency, and then the share that met it", () => {
  const figures = { 'ttft_ms.p99': 800, slo_met_percent: 12.5 };
  expect(searchPlotsOf(cellOf(SLO, [{ value: 32, passed: false, figures }]))).toMatchObject([
    { metric: 'ttft_ms.p99', limit: 500, tries: [{ load: 32, value: 800, outcome: 'missed' }] },
    { metric: 'slo_met_percent', limit: 99, tries: [{ load: 32, value: 12.5 }] },
  ]);
});

test('a search that stored no latencies draws only the share', () => {
  const plots = searchPlotsOf(
    cellOf(SLO, [{ value: 4, passed: true, figures: { slo_met_percent: 100 } }]),
  );
  expect(plots.map(({ metric }) => metric)).toEqual(['slo_met_percent']);
});

test('the loads of every trial are kept, even in doubt or without a figure', () => {
  const [plot] = searchPlotsOf(
    cellOf(
      { search: { max: { 'e2e_ms.p50': 900 }, min: {} } },
      [{ value: 4, passed: false, doubts: ['rate-missed'], figures: { 'e2e_ms.p50': 100 } }],
      [{ value: 64, passed: false, figures: {} }],
    ),
  );
  expect(plot.tries).toEqual([
    { load: 4, round: 1, outcome: 'unsettled', value: 100 },
    { load: 64, round: 2, outcome: 'missed' },
  ]);
});
