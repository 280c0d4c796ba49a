/** Replays what real engines sent. `test/engines/record.ts` recorded it. */

import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { doctor } from '../src/index.ts';
import { seriesNamesOf } from '../src/measure/engines/engines.ts';
import { growthOf, parseScrape, totalOf } from '../src/measure/transport/prometheus.ts';
import { replay } from './support/replay.ts';
import { serve } from './support/scripted.ts';

describe.each([
  ['vllm', 'vLLM', 'vllm', true],
  ['sglang', 'SGLang', 'sglang', false],
  ['sglang-metrics', 'SGLang', 'sglang', true],
  ['llama.cpp', 'llama.cpp', 'llama.cpp', false],
  ['llama.cpp-metrics', 'llama.cpp', 'llama.cpp', true],
  ['ollama', 'Ollama', 'ollama', false],
  ['litellm', 'LiteLLM', 'generic', false],
])('%s', (file, name, dialect, hasMetrics) => {
  const fixture = JSON.parse(
    readFileSync(new URL(`fixtures/engines/${file}.json`, import.meta.url)),
  );
  const { limit, models, version } = fixture;
  const inputOf = (api) =>
    Number([...fixture[api].join('').matchAll(/"prompt_tokens":(\d+)/g)].at(-1)[1]);

  test.each(['chat', 'completions'])(
    'its %s stream has one timed event for each token',
    async (api) => {
      const reads = fixture[api].map((event, index) => [10 * (index + 1), event]);
      const { status, tokens, gaps_us: gaps } = await replay(reads, { limit });
      expect({ status, gaps }).toEqual({ status: 'ok', gaps: Array(limit - 1).fill(10_000) });
      expect(tokens).toMatchObject({
        input: inputOf(api),
        output: limit,
        source: 'usage',
        conflict: undefined,
      });
    },
  );

  test('it is recognised, with its version', async () => {
    const script = (call) => call.end(...fixture[call.body.messages ? 'chat' : 'completions']);
    const routes = {
      '/v1/models': models.text,
      [version.route]: version.json,
      '/metrics': fixture.metricsAfter?.join('\n'),
    };
    const get = (call) =>
      call.json(
        routes[call.target] ? 200 : 404,
        routes[call.target] ?? '',
        `Server: ${models.server}\r\n`,
      );
    const { url } = await serve(script, { probe: script, get });
    const { engine, features } = await doctor({ url });
    expect(engine).toMatchObject({ name, dialect, version: Object.values(version.json)[0] });
    expect(features.metrics.status).toBe(hasMetrics ? 'present' : 'missing');
  });

  if (!hasMetrics) return;
  test('its counters grew by the two replies, and its gauges are read', () => {
    const scrapes = [fixture.metricsBefore, fixture.metricsAfter].map((lines) =>
      parseScrape(lines.join('\n')),
    );
    expect(growthOf(scrapes, seriesNamesOf('outputTokens'))).toBe(2 * limit);
    expect(totalOf(scrapes[1], 'queued')).toBe(0);
  });
});
