import { expect, test } from 'vitest';
import { cacheHits } from './cache.ts';

test.each([
  [{ dataset: 'rows.jsonl' }, true],
  [{ dataset: 'rows.jsonl', verbatim: true }, false],
  [{ name: 'D(200,4)' }, false],
])('hits on %j are put down to an earlier run over the same rows: %s', (workload, isTold) => {
  const settings = { audit: { cache_hits: 0.05 }, workload };
  const rule = cacheHits({ settings, engine: { template_tokens: 0 } });
  const tokens = { input: 200, cached: 199 };
  rule.observe({ status: 'ok', planned: { input: 200 }, tokens });
  expect(/an earlier run.*set repeats/.test(rule.conclude({ tokens }).message)).toBe(isTold);
});
