import { expect, test } from 'vitest';
import type { JsonObject } from '../../core/base/json.ts';
import { runOf } from './foreign.ts';
import { readInferenceX } from './inferencex.ts';

const SOURCE = { name: 'a.json', folder: '', modified: new Date(0), beside: () => undefined };

function cellOf(more: JsonObject) {
  const data = {
    hw: 'cluster:h200',
    conc: 4,
    tp: 4,
    num_requests_total: 150,
    num_requests_successful: 100,
    request_accounting: { records_warmup_dropped: 50, records_error_dropped: 0 },
    request_metrics: {
      latency: { e2e_norm_intvty: { mean: 12, p50: 20, p90: 5, std: 9 } },
      tokens: { input: { mean: 800.5 }, output_actual: { mean: 30 } },
      throughput: { duration_seconds: 50 },
      cache: { theoretical_cache_hit_rate: 0.94 },
    },
    server_metrics: { cache: { gpu_cache_hit_rate: 0.5, overall_cache_hit_rate: 0.9 } },
    ...more,
  };
  return runOf([readInferenceX(data, SOURCE) ?? []].flat(), SOURCE, data, {}).cells[0];
}

test('an agentic result keeps its figures, and its warm-up is no failure', () => {
  const cell = cellOf({});
  expect(cell).toMatchObject({
    verdict: 'unaudited',
    findings: [],
    requests: { sent: 100, ok: 100, failed: 0 },
    tokens: { input: 80_050, output: 3000 },
  });
  expect(cell?.metrics).toEqual({
    e2e_interactivity: { mean: 12, p50: 20, p90: 5 },
    requests_per_s: 2,
    theoretical_cache_hit_percent: 94,
    server_cache_hit_percent: 90,
  });
});

test('only the measured requests count as failures', () => {
  // Two of the five errors were in the warm-up.
  const request_accounting = { records_warmup_dropped: 47, records_error_dropped: 5 };
  expect(cellOf({ request_accounting })?.requests).toMatchObject({ sent: 103, failed: 3 });
});

test('without its accounting, a result leaves its failures unknown', () => {
  expect(cellOf({ request_accounting: null })).toMatchObject({
    verdict: 'unaudited',
    imported: { lacks_failures: true },
  });
});

test.each([
  [{ name: 'hicache' }, 'cluster:h200-tp4-hicache'],
  ['hicache', 'cluster:h200-tp4-hicache'],
  [null, 'cluster:h200-tp4'],
])('the offloading backend %j gives the server %s', (kv_offload_backend, server) => {
  expect(cellOf({ kv_offload_backend })?.server).toBe(server);
});
